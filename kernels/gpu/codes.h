// How to unpack and multiply each encoding, a 16-byte chunk at a time. The scans are templates over these.
#pragma once

#include "kernels/gpu/layout.h"
#include "kernels/gpu/vendor/device.h"

namespace hrxdb::gpu {

static_assert(sizeof(uint4) == kChunkBytes);

struct Fp16Values {
  float at[8];
};

struct Fp16Code {
  static constexpr Encoding kEncoding = Encoding::kValues;
  using Dot = float;
  using Values = Fp16Values;

  static HRXDB_DEVICE Values unpack(uint4 chunk) {
    const std::uint32_t words[] = {chunk.x, chunk.y, chunk.z, chunk.w};
    Values values;
#pragma unroll
    for (unsigned i = 0; i < 8; ++i)
      values.at[i] = from_half(static_cast<std::uint16_t>(words[i / 2] >> (i % 2 * 16)));
    return values;
  }

  // The query's values that go with chunk `index` of a row.
  static HRXDB_DEVICE Values match(const uint4* query, std::uint32_t index) { return unpack(query[index]); }

  static HRXDB_DEVICE void add_products(const Values& a, const Values& b, Dot& sum) {
#pragma unroll
    for (unsigned i = 0; i < 8; ++i) sum = std::fma(a.at[i], b.at[i], sum);
  }
};

struct Int8Code {
  static constexpr Encoding kEncoding = Encoding::kSketch8;
  using Dot = int;
  using Values = uint4;

  static HRXDB_DEVICE Values unpack(uint4 chunk) { return chunk; }
  static HRXDB_DEVICE Values match(const uint4* query, std::uint32_t index) { return query[index]; }

  static HRXDB_DEVICE void add_products(const Values& a, const Values& b, Dot& sum) {
    sum = dot4(a.w, b.w, dot4(a.z, b.z, dot4(a.y, b.y, dot4(a.x, b.x, sum))));
  }
};

struct Int4Values {
  uint4 low;
  uint4 high;
};

// A chunk holds 32 values: the first 16 in its low nibbles, the rest in its high ones. Queries have 8 bits.
struct Int4Code {
  static constexpr Encoding kEncoding = Encoding::kSketch4;
  using Dot = int;
  using Values = Int4Values;

  static HRXDB_DEVICE Values unpack(uint4 chunk) {
    const auto bytes = [](std::uint32_t word) { return (word & 0xF0F0F0F0U) | 0x08080808U; };
    return {{bytes(chunk.x << 4), bytes(chunk.y << 4), bytes(chunk.z << 4), bytes(chunk.w << 4)},
            {bytes(chunk.x), bytes(chunk.y), bytes(chunk.z), bytes(chunk.w)}};
  }
  static HRXDB_DEVICE Values match(const uint4* query, std::uint32_t index) {
    return {query[2 * index], query[2 * index + 1]};
  }

  static HRXDB_DEVICE void add_products(const Values& a, const Values& b, Dot& sum) {
    Int8Code::add_products(a.low, b.low, sum);
    Int8Code::add_products(a.high, b.high, sum);
  }
};

// The product of packed bits is the ones that they share; see contract/bits.h.
struct BitCode : Int8Code {
  static constexpr Encoding kEncoding = Encoding::kBits;

  static HRXDB_DEVICE void add_products(const Values& a, const Values& b, Dot& sum) {
    sum += __popc(a.x & b.x) + __popc(a.y & b.y) + __popc(a.z & b.z) + __popc(a.w & b.w);
  }
};

// Calls use(Code{}) with the Code that multiplies this encoding. Every scan finds its kernel through here.
template <typename Use>
void with_code(Encoding encoding, const Use& use) {
  switch (info(encoding).code()) {
    case Encoding::kValues: return use(Fp16Code{});
    case Encoding::kBits: return use(BitCode{});
    case Encoding::kSketch4: return use(Int4Code{});
    default: return use(Int8Code{});
  }
}

template <typename Code>
inline constexpr bool kSuitsMatrixCores = info(Code::kEncoding).suits_matrix_cores();

// Where a row's encoding starts. The later rows of its tile follow it in memory.
HRXDB_DEVICE const uint4* row_chunks(const EncodedRows& encoded, std::uint32_t row) {
  const bool in_tail = row >= encoded.tail_row;
  const std::size_t index = in_tail ? row - encoded.tail_row : row;
  return reinterpret_cast<const uint4*>((in_tail ? encoded.tail : encoded.rows) + index * encoded.row_bytes);
}

template <typename Job>
HRXDB_DEVICE const uint4* query_chunks(const Job& job, std::size_t query) {
  return reinterpret_cast<const uint4*>(job.query_codes + query * job.encoded.query_bytes);
}

}  // namespace hrxdb::gpu
