// Switches between stacks on one thread, in a way that the sanitizers can follow.
//
// AddressSanitizer is told of each switch. ThreadSanitizer is not, so it counts what a kernel does as the
// work of the host thread that launched it, and finds races between that and other host threads.
#pragma once

#include <ucontext.h>

#include <csetjmp>
#include <cstddef>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
#endif

// EMULATOR_SETJMP(context.registers) is 0 at first, and 1 when the context is resumed. Neither jump makes a
// system call, as swapcontext does. The sanitizers would take the C library's for the unwinding of one stack.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define EMULATOR_SETJMP __builtin_setjmp
#define EMULATOR_LONGJMP __builtin_longjmp
#else
#define EMULATOR_SETJMP _setjmp
#define EMULATOR_LONGJMP _longjmp
#endif

// For a function that may never return, which would upset the sanitizers' records of the stack.
#define EMULATOR_UNWATCHED __attribute__((no_sanitize("address", "thread")))

namespace emulator {

struct Context {
  std::jmp_buf registers{};
  const void* stack = nullptr;
  std::size_t stack_bytes = 0;
  void* sanitizer_frames = nullptr;

  // Leaves this context for `next`, which starts at `entry` if there is one, and otherwise resumes.
  [[noreturn, gnu::noinline]] EMULATOR_UNWATCHED void leave_for(Context& next, void (*entry)() = nullptr) {
#ifdef __SANITIZE_ADDRESS__
    __sanitizer_start_switch_fiber(&sanitizer_frames, next.stack, next.stack_bytes);
#endif
    if (entry != nullptr) next.start(entry);
    EMULATOR_LONGJMP(next.registers, 1);
  }

  // The first thing to call after a switch. It fills in the stack of the context that was left, if given.
  void arrive([[maybe_unused]] Context* left = nullptr) const {
#ifdef __SANITIZE_ADDRESS__
    __sanitizer_finish_switch_fiber(sanitizer_frames, left != nullptr ? &left->stack : nullptr,
                                    left != nullptr ? &left->stack_bytes : nullptr);
#endif
  }

 private:
  [[gnu::noinline]] EMULATOR_UNWATCHED void start(void (*entry)()) const {
    ucontext_t first;
    getcontext(&first);
    first.uc_stack = {.ss_sp = const_cast<void*>(stack), .ss_size = stack_bytes};
    first.uc_link = nullptr;
    makecontext(&first, entry, 0);
    setcontext(&first);
  }
};

}  // namespace emulator
