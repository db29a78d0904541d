// The IVF-PQ kernels. Each is written once, for vectors of any width, and inlined into a function for each
// instruction set. Only the look-ups have a second form, as AVX-512 holds a subspace's table in eight
// registers.
#include "kernels/cpu/product_codes.h"

#include <cstring>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace hrxdb::kernels::cpu {
namespace {

struct Lanes4 {
  using Floats = float __attribute__((vector_size(16)));
  using Ints = std::int32_t __attribute__((vector_size(16)));
  using Shorts = std::int16_t __attribute__((vector_size(8)));
};
struct Lanes8 {
  using Floats = float __attribute__((vector_size(32)));
  using Ints = std::int32_t __attribute__((vector_size(32)));
  using Shorts = std::int16_t __attribute__((vector_size(16)));
};
struct Lanes16 {
  using Floats = float __attribute__((vector_size(64)));
  using Ints = std::int32_t __attribute__((vector_size(64)));
  using Shorts = std::int16_t __attribute__((vector_size(32)));
};

template <typename Lanes>
struct Vectors {
  using Floats = typename Lanes::Floats;
  using Ints = typename Lanes::Ints;
  using Shorts = typename Lanes::Shorts;
  static constexpr std::size_t kLanes = sizeof(Floats) / sizeof(float);
  static constexpr unsigned kAtOnce = 4;

  [[gnu::always_inline]] static void encode_group(const float* columns, std::uint32_t length,
                                                  const float* codewords, std::uint32_t count,
                                                  std::uint32_t* codes, float* distances) {
    for (unsigned first = 0; first < kListGroupRows; first += kAtOnce * kLanes) {
      Floats least[kAtOnce];
      Ints nearest[kAtOnce] = {};
      for (Floats& distance : least) distance = kInfinity + Floats{};
      for (std::uint32_t codeword = 0; codeword < count; ++codeword) {
        Floats sums[kAtOnce] = {};
        for (std::size_t i = 0; i < length; ++i) {
          for (unsigned v = 0; v < kAtOnce; ++v) {
            Floats difference;
            std::memcpy(&difference, columns + i * kListGroupRows + first + v * kLanes, sizeof difference);
            difference -= codewords[std::size_t{codeword} * length + i];
            sums[v] += difference * difference;
          }
        }
        for (unsigned v = 0; v < kAtOnce; ++v) {
          nearest[v] = sums[v] < least[v] ? static_cast<std::int32_t>(codeword) + Ints{} : nearest[v];
          least[v] = sums[v] < least[v] ? sums[v] : least[v];
        }
      }
      std::memcpy(codes + first, nearest, sizeof nearest);
      std::memcpy(distances + first, least, sizeof least);
    }
  }

  [[gnu::always_inline]] static void make_table(const float* query, double factor, const float* codebook,
                                                std::uint32_t dims, std::uint32_t subspaces,
                                                std::int16_t* table) {
    constexpr unsigned kSums = 8;
    for (std::uint32_t subspace = 0, begin = 0; subspace < subspaces; ++subspace) {
      const std::uint32_t end = subspace_begin(subspace + 1, subspaces, dims);
      for (unsigned first = 0; first < kCodewords; first += kSums * kLanes) {
        Floats sums[kSums] = {};
        for (std::size_t i = begin; i < end; ++i) {
          const float value = level_of(query[i], factor);
          for (unsigned v = 0; v < kSums; ++v) {
            Floats words;
            std::memcpy(&words, codebook + i * kCodewords + first + v * kLanes, sizeof words);
            sums[v] += value * words;
          }
        }
        for (unsigned v = 0; v < kSums; ++v) {
          const Shorts entries = __builtin_convertvector(__builtin_convertvector(sums[v], Ints), Shorts);
          std::memcpy(table + std::size_t{subspace} * kCodewords + first + v * kLanes, &entries,
                      sizeof entries);
        }
      }
      begin = end;
    }
  }
};

[[gnu::always_inline]] inline std::uint64_t finish_group(const std::int32_t* sums, const float* terms,
                                                         float weight, float base, float floor,
                                                         float* estimates) {
  unsigned reached = 0;
  for (unsigned row = 0; row < kListGroupRows; ++row) {
    estimates[row] = estimate(sums[row], weight, base, terms[row]);
    reached += estimates[row] >= floor ? 1 : 0;
  }
  std::uint64_t rows = 0;
  for (unsigned row = 0; reached != 0 && row < kListGroupRows; ++row) {
    rows |= std::uint64_t{estimates[row] >= floor} << row;
  }
  return rows;
}

// The empty asm keeps the sums out of vectors, which the compiler would fill a lane at a time.
[[gnu::always_inline]] inline void look_up(const std::uint8_t* codes, const std::int16_t* table,
                                           std::uint32_t subspaces, std::int32_t* sums) {
  constexpr unsigned kAtOnce = 8;
  for (unsigned first = 0; first < kListGroupRows; first += kAtOnce) {
    std::int32_t own[kAtOnce] = {};
    for (std::size_t subspace = 0; subspace < subspaces; ++subspace) {
#pragma GCC unroll 8
      for (unsigned i = 0; i < kAtOnce; ++i) {
        own[i] += table[subspace * kCodewords + codes[subspace * kListGroupRows + first + i]];
        asm("" : "+r"(own[i]));
      }
    }
    std::memcpy(sums + first, own, sizeof own);
  }
}

std::uint64_t scan_group(const std::uint8_t* codes, const float* terms, const std::int16_t* table,
                         std::uint32_t subspaces, float weight, float base, float floor, float* estimates) {
  std::int32_t sums[kListGroupRows];
  look_up(codes, table, subspaces, sums);
  return finish_group(sums, terms, weight, base, floor, estimates);
}

template <typename... Arguments>
void encode_portably(Arguments... arguments) {
  Vectors<Lanes4>::encode_group(arguments...);
}
template <typename... Arguments>
void make_table_portably(Arguments... arguments) {
  Vectors<Lanes4>::make_table(arguments...);
}

constexpr ProductKernels kPortable{encode_portably, make_table_portably, scan_group};

#if defined(__x86_64__)

#define HRXDB_AVX2 __attribute__((target("avx2")))
#define HRXDB_AVX512 __attribute__((target("avx512f,avx512bw,avx512vl,avx512vnni")))

template <typename... Arguments>
HRXDB_AVX2 void encode_avx2(Arguments... arguments) {
  Vectors<Lanes8>::encode_group(arguments...);
}
template <typename... Arguments>
HRXDB_AVX2 void make_table_avx2(Arguments... arguments) {
  Vectors<Lanes8>::make_table(arguments...);
}
template <typename... Arguments>
HRXDB_AVX512 void encode_avx512(Arguments... arguments) {
  Vectors<Lanes16>::encode_group(arguments...);
}
template <typename... Arguments>
HRXDB_AVX512 void make_table_avx512(Arguments... arguments) {
  Vectors<Lanes16>::make_table(arguments...);
}

// The entries that the low bytes of 32 words name.
HRXDB_AVX512 inline __m512i look_up_words(const __m512i (&table)[8], __m512i codes) {
  const __mmask32 odd_quarter = _mm512_test_epi16_mask(codes, _mm512_set1_epi16(64));
  const __mmask32 upper_half = _mm512_test_epi16_mask(codes, _mm512_set1_epi16(128));
  __m512i quarters[4];
  for (unsigned i = 0; i < 4; ++i) {
    quarters[i] = _mm512_permutex2var_epi16(table[2 * i], codes, table[2 * i + 1]);
  }
  return _mm512_mask_blend_epi16(upper_half, _mm512_mask_blend_epi16(odd_quarter, quarters[0], quarters[1]),
                                 _mm512_mask_blend_epi16(odd_quarter, quarters[2], quarters[3]));
}

HRXDB_AVX512 std::uint64_t scan_group_avx512(const std::uint8_t* codes, const float* terms,
                                             const std::int16_t* table, std::uint32_t subspaces, float weight,
                                             float base, float floor, float* estimates) {
  constexpr std::size_t kPrefetchBytes = 2048;
  __m512i totals[4] = {};  // Lane i of totals[j] is row 4i + j.
  for (std::size_t subspace = 0; subspace < subspaces; ++subspace, codes += kListGroupRows) {
    __builtin_prefetch(codes + kPrefetchBytes);
    __m512i entries[8];
    for (unsigned i = 0; i < 8; ++i) entries[i] = _mm512_loadu_si512(table + subspace * kCodewords + 32 * i);
    const __m512i line = _mm512_loadu_si512(codes);
    for (unsigned odd = 0; odd < 2; ++odd) {
      const __m512i found = look_up_words(entries, odd != 0 ? _mm512_srli_epi16(line, 8) : line);
      totals[odd] = _mm512_dpwssd_epi32(totals[odd], found, _mm512_set1_epi32(1));
      totals[odd + 2] = _mm512_dpwssd_epi32(totals[odd + 2], found, _mm512_set1_epi32(1 << 16));
    }
  }
  std::int32_t lanes[4][16];
  std::memcpy(lanes, totals, sizeof lanes);
  std::int32_t sums[kListGroupRows];
  for (std::size_t i = 0; i < 16; ++i) {
    for (std::size_t j = 0; j < 4; ++j) sums[4 * i + j] = lanes[j][i];
  }
  return finish_group(sums, terms, weight, base, floor, estimates);
}

constexpr ProductKernels kAvx2{encode_avx2, make_table_avx2, scan_group};
constexpr ProductKernels kAvx512{encode_avx512, make_table_avx512, scan_group_avx512};

#endif

}  // namespace

const ProductKernels& product_kernels([[maybe_unused]] std::string_view isa) {
#if defined(__x86_64__)
  if (isa == "avx512" || isa == "amx") return kAvx512;
  if (isa == "avx2") return kAvx2;
#endif
  return kPortable;
}

}  // namespace hrxdb::kernels::cpu
