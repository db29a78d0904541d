// Implements call.h.
#include "python/native/call.h"

#include <cxxabi.h>
#include <unistd.h>

#include <chrono>
#include <ctime>
#include <future>
#include <thread>
#include <utility>

#include "hrxdb/cancel.h"

namespace hrxdb::python {
namespace {

constexpr std::chrono::milliseconds kInterval{100};

// It is polled before every task, and so must be quick rather than precise.
std::chrono::nanoseconds coarse_time() {
  timespec now{};
  ::clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return std::chrono::seconds{now.tv_sec} + std::chrono::nanoseconds{now.tv_nsec};
}

// Runs `take`, which takes the GIL. If the interpreter is ending, Python answers by unwinding a daemon
// thread's stack, which the library's code cannot allow. So such a thread sleeps until the process has gone.
template <typename Take>
void unless_python_ends(const Take& take) {
  try {
    take();
  } catch (const abi::__forced_unwind&) {
    while (true) ::pause();
  }
}

}  // namespace

void Warnings::add(const std::string& message) {
  const std::scoped_lock lock{mutex_};
  messages_.push_back(message);
}

void Warnings::issue() {
  std::unique_lock lock{mutex_};
  const std::vector<std::string> messages = std::exchange(messages_, {});
  lock.unlock();
  for (const std::string& message : messages)
    nb::module_::import_("hrxdb._messages").attr("warn")(message_of(message));
}

Call::Call(Keywords& keywords, std::shared_ptr<Warnings> warnings) : warnings_{std::move(warnings)} {
  const std::optional<Keyword> progress = keywords.take("progress");
  if (!progress) return;
  if (!nb::isinstance<nb::bool_>(progress->value) && !nb::isinstance<nb::callable>(progress->value))
    progress->refuse_type("True, False or a function");
  progress_option_ = progress->value;
}

JobControl Call::control() {
  return {.on_stage = [this](const JobStage& stage) { begin(stage); },
          .on_progress = [this](std::uint64_t units) { advance(units); },
          .on_error = [](const Error& error) { throw error; },
          .warn = [this](const std::string& message) { warnings_->add(message); }};
}

void Call::begin(const JobStage& stage) {
  const std::scoped_lock lock{stage_mutex_};
  stage_ = stage;
  done_ = 0;
}

void Call::run_here(const std::function<void()>& work) {
  const std::thread::id caller = std::this_thread::get_id();
  auto due = coarse_time() + kInterval;
  run([&] {
    const CancelScope scope{[&] {
      if (std::this_thread::get_id() == caller && coarse_time() >= due) {
        look_up();
        due = coarse_time() + kInterval;
      }
      return is_interrupted_.load();
    }};
    work();
  });
}

void Call::run_in_thread(const std::function<void()>& work) {
  run([&] {
    std::future<void> end = std::async(std::launch::async, [&] {
      const CancelScope scope{[this] { return is_interrupted_.load(); }};
      work();
    });
    while (end.wait_for(kInterval) != std::future_status::ready) look_up();
    end.get();
  });
}

void Call::run(const std::function<void()>& without_gil) {
  std::exception_ptr failure;
  thread_state_ = PyEval_SaveThread();
  try {
    without_gil();
  } catch (...) {
    failure = std::current_exception();
  }
  unless_python_ends([&] { PyEval_RestoreThread(thread_state_); });
  if (display_.is_valid()) display_.attr("clear")();
  if (interruption_) std::rethrow_exception(std::exchange(interruption_, nullptr));
  warnings_->issue();
  if (failure) std::rethrow_exception(failure);
}

void Call::look_up() {
  if (is_interrupted_) return;
  std::unique_lock lock{stage_mutex_};
  const JobStage stage = stage_;
  const std::uint64_t done = done_;
  lock.unlock();
  unless_python_ends([&] {
    PyEval_RestoreThread(thread_state_);
    try {
      if (PyErr_CheckSignals() != 0) throw nb::python_error{};
      if (!display_.is_valid())
        display_ = nb::module_::import_("hrxdb._messages").attr("Display")(progress_option_);
      display_.attr("show")(to_str(stage.activity), to_str(stage.unit), done, stage.total);
    } catch (const nb::python_error&) {
      interruption_ = std::current_exception();
      is_interrupted_ = true;
    }
    PyEval_SaveThread();
  });
}

}  // namespace hrxdb::python
