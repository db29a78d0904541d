// Finds out at run time which tables of kernels this CPU can run.
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "kernels/cpu/bit_kernels.h"
#include "kernels/cpu/kernels.h"

namespace hrxdb::kernels::cpu {

namespace {

#if defined(__x86_64__)
// Linux lets a process use AMX only after it has asked for the room to save the tiles.
bool may_use_amx() {
  constexpr int kRequestPermission = 0x1023;  // ARCH_REQ_XCOMP_PERM, which older headers lack.
  constexpr int kTileData = 18;
  return ::syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
}
#endif

std::vector<const Kernels*> find_kernels() {
  std::vector<const Kernels*> tables;
  [[maybe_unused]] const auto add_checked = [&](const Kernels& table) {
    if (multiplies_codes_rightly(table)) tables.push_back(&table);
  };
#if defined(__x86_64__)
  // Every chip with AVX2 and FMA has F16C too, which not every compiler can ask about.
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    // Without VNNI, AVX-512 would gain little over AVX2.
    // Every chip that has it has the BW and VL extensions too.
    if (__builtin_cpu_supports("avx512vnni")) {
      if (may_use_amx()) add_checked(kAmx);
      tables.push_back(&kAvx512);
    }
    tables.push_back(&kAvx2);
  }
#elif defined(__aarch64__)
  if ((::getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0) {
    if ((::getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0) add_checked(kNeonMatrix);
    add_checked(kNeonDot);
  }
  tables.push_back(&kNeon);
#endif
  tables.push_back(&kPortable);
  return tables;
}

}  // namespace

const std::vector<const Kernels*>& supported_kernels() {
  static const std::vector<const Kernels*> tables = find_kernels();
  return tables;
}

const BitKernels& bit_kernels(std::string_view isa) {
  if (isa == kPortable.name) return kPortableBits;
#if defined(__x86_64__)
  // The first chips with VNNI have no vector instruction to count 1 bits.
  return isa != kAvx2.name && __builtin_cpu_supports("avx512vpopcntdq") ? kAvx512Bits : kAvx2Bits;
#elif defined(__aarch64__)
  return kNeonBits;
#else
  return kPortableBits;
#endif
}

}  // namespace hrxdb::kernels::cpu
