// Finds out at run time which tables of kernels this CPU can run.
#include <sys/auxv.h>

#include "kernels/cpu/bit_kernels.h"
#include "kernels/cpu/kernels.h"

namespace hrxdb::kernels::cpu {

std::vector<const Kernels*> supported_kernels() {
  std::vector<const Kernels*> tables;
#if defined(__x86_64__)
  // Every chip with AVX2 and FMA has F16C too, which not every compiler can ask about.
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    // Without VNNI, AVX-512 would gain little over AVX2.
    // Every chip that has it has the BW and VL extensions too.
    if (__builtin_cpu_supports("avx512vnni")) tables.push_back(&kAvx512);
    tables.push_back(&kAvx2);
  }
#elif defined(__aarch64__)
  if ((::getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0) tables.push_back(&kNeonDot);
  tables.push_back(&kNeon);
#endif
  tables.push_back(&kPortable);
  return tables;
}

const BitKernels& bit_kernels(std::string_view isa) {
  if (isa == kPortable.name) return kPortableBits;
#if defined(__x86_64__)
  // The first chips with VNNI have no vector instruction to count 1 bits.
  return isa == kAvx512.name && __builtin_cpu_supports("avx512vpopcntdq") ? kAvx512Bits : kAvx2Bits;
#elif defined(__aarch64__)
  return kNeonBits;
#else
  return kPortableBits;
#endif
}

}  // namespace hrxdb::kernels::cpu
