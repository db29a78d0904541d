// Checks a scan's kernel before its first use. It scans one tile of awkward vectors with simple coefficients
// and low floors, so that every dot product comes back in a candidate's bound, and compares them with the
// host's.
#include "backend/gpu/scans.h"

#include <algorithm>
#include <bit>
#include <bitset>
#include <cmath>
#include <cstddef>
#include <cstring>
#include <numeric>
#include <random>
#include <vector>

#include "base/half.h"

namespace hrxdb::gpu {
namespace {

constexpr std::uint32_t kVectorBytes = 2 * kStepBytes;
constexpr std::uint32_t kBands = kQueryGroup / kBandCentroids;
// Further queries repeat these, which spares the host's arithmetic. A faulty kernel would misplace a product
// by a power of two, which is never a multiple of 31, so the repeats cannot hide it.
constexpr std::uint32_t kDistinctQueries = 31;

// All that the kernel reads and writes.
struct alignas(kStepBytes) CheckBuffers {
  std::byte rows[kTileRows * kVectorBytes];
  std::byte queries[kQueryGroup * kVectorBytes];
  BoundCoeffs unit_coeffs[kQueryGroup];  // Of the rows, or of the centroids.
  QueryCoeffs query_coeffs[kQueryGroup];
  PointCoeffs points[kTileRows];
  Leaders leaders[kTileRows][kBands];
  QueryState states[kQueryGroup];
  Key candidates[kQueryGroup][kTileRows];  // Last, as only those of the queries go to the device.
};

// For whole-number products. These vary so that a prefilter has something to add to each product, and they
// are small enough for the bounds to be exact.
float row_along(std::uint32_t row) { return static_cast<float>(row % 5); }
QueryCoeffs varied_query(std::uint32_t query) {
  return {-5e6F - 1e4F * static_cast<float>(query % 7), 0, 2e4F * static_cast<float>(query % 3)};
}

// Queries have only the kinds before kTiny, as the bound lets their subnormals be lost.
enum TestPattern : std::uint8_t { kNoise, kLarge, kCancelling, kSpike, kTiny, kKinds };

// Noise makes all vectors and positions differ, so that a product in the wrong place shows.
std::uint16_t awkward_half(TestPattern kind, std::uint32_t position, bool at_spike, std::uint32_t noise) {
  const std::uint32_t fraction = noise & 0x03FFU;
  const std::uint32_t sign = noise & 0x8000U;
  const auto half = [&](std::uint32_t sign_bit, std::uint32_t exponent) {
    return static_cast<std::uint16_t>(sign_bit | (exponent + 15) << 10 | fraction);
  };
  switch (kind) {
    case kNoise: return half(sign, noise >> 10 & 3);
    case kLarge: return half(0, 15);
    case kCancelling: return half(position % 2 << 15, 15);
    case kSpike: return half(0, at_spike ? 15 : 2);
    default: return static_cast<std::uint16_t>(sign | fraction);
  }
}

std::int8_t awkward_byte(TestPattern kind, std::uint32_t position, bool at_spike, std::uint32_t noise) {
  switch (kind) {
    case kNoise: return static_cast<std::int8_t>(noise);
    case kLarge: return at_spike ? INT8_MAX : INT8_MIN;
    case kCancelling: return position % 2 == 0 ? INT8_MAX : INT8_MIN;
    case kSpike: return at_spike ? INT8_MIN : 1;
    default: return static_cast<std::int8_t>(noise % 3 - 1);
  }
}

// A vector as the kernel reads it, and the numbers that it stands for.
struct TestVector {
  std::vector<std::byte> code;
  std::vector<double> values;
};

std::uint32_t bytes_of_row(unsigned bits) { return bits == 4 ? kVectorBytes / 2 : kVectorBytes; }

// Keeps the high half of each byte, laid out as Int4Code reads it.
void keep_4_bits(TestVector& vector) {
  std::vector<std::byte> nibbles(bytes_of_row(4));
  for (std::uint32_t i = 0; i < kVectorBytes; ++i) {
    const std::byte high = vector.code[i] & std::byte{0xF0};
    vector.values[i] = static_cast<std::int8_t>(high) + 8;
    nibbles[i / (2 * kChunkBytes) * kChunkBytes + i % kChunkBytes] |=
        i / kChunkBytes % 2 == 0 ? high >> 4 : high;
  }
  vector.code = nibbles;
}

// Makes `count` vectors, which cycle through the first `kinds` values of TestPattern.
std::vector<TestVector> make_vectors(std::uint32_t count, unsigned kinds, unsigned bits) {
  const std::uint32_t dims = bits == 16 ? kVectorBytes / 2 : kVectorBytes;
  std::minstd_rand random{count};
  std::vector<TestVector> vectors(count, {std::vector<std::byte>(kVectorBytes), std::vector<double>(dims)});
  for (std::uint32_t index = 0; index < count; ++index) {
    TestVector& vector = vectors[index];
    const auto kind = static_cast<TestPattern>(index % kinds);
    for (std::uint32_t i = 0; i < dims; ++i) {
      const auto noise = static_cast<std::uint32_t>(random() >> 8);
      if (bits == 16) {
        const std::uint16_t half = awkward_half(kind, i, i == index, noise);
        std::memcpy(&vector.code[i * sizeof half], &half, sizeof half);
        vector.values[i] = half_to_float(half);
      } else {
        const std::int8_t byte = awkward_byte(kind, i, i == index, noise);
        vector.code[i] = static_cast<std::byte>(byte);
        vector.values[i] = byte;
      }
    }
    if (bits == 4) keep_4_bits(vector);
  }
  return vectors;
}

double dot(const TestVector& a, const TestVector& b) {
  return std::transform_reduce(a.values.begin(), a.values.end(), b.values.begin(), 0.0);
}

double shared_ones(const TestVector& a, const TestVector& b) {
  int ones = 0;
  for (std::uint32_t i = 0; i < kVectorBytes; i += sizeof(std::uint64_t)) {
    std::uint64_t words[2];
    std::memcpy(&words[0], &a.code[i], sizeof words[0]);
    std::memcpy(&words[1], &b.code[i], sizeof words[1]);
    ones += std::popcount(words[0] & words[1]);
  }
  return ones;
}

// The vectors of one check, and their products as the host computes them.
class ExpectedProducts {
 public:
  struct Product {
    double value;
    double tolerance;
  };

  ExpectedProducts(const ScanKernel& kernel, std::uint32_t query_count)
      : has_along_{kernel.encoding != Encoding::kValues},
        rows_{make_vectors(kTileRows, kKinds, info(kernel.encoding).bits)},
        queries_{
            make_vectors(std::min(query_count, kDistinctQueries), kTiny, info(kernel.encoding).query_bits)} {
    // Sums of bytes or bits are exact, and these are small enough to stay so as floats.
    const bool rounds = kernel.encoding == Encoding::kValues;
    const bool flushes = rounds && kernel.scan->uses_matrix_cores && matrix_tile_flushes_subnormals();
    const double relative = rounds ? fp16_sum_error(kVectorBytes / 2) : 0;
    const double absolute = flushes ? fp16_flush_error(kVectorBytes / 2) : 0;
    std::vector<double> query_lengths;
    query_lengths.reserve(queries_.size());
    for (const TestVector& query : queries_) query_lengths.push_back(std::sqrt(dot(query, query)));
    for (const TestVector& row : rows_) {
      const double error = relative * std::sqrt(dot(row, row)) + absolute;
      for (std::size_t i = 0; i < queries_.size(); ++i)
        products_.push_back({(kernel.encoding == Encoding::kBits ? shared_ones : dot)(row, queries_[i]),
                             error * query_lengths[i]});
    }
  }

  void lay_out(CheckBuffers& buffers, std::uint32_t query_count) const {
    std::byte* next = buffers.rows;
    for (const TestVector& row : rows_) next = std::ranges::copy(row.code, next).out;
    next = buffers.queries;
    for (std::uint32_t i = 0; i < query_count; ++i)
      next = std::ranges::copy(queries_[i % queries_.size()].code, next).out;
  }

  [[nodiscard]] Product product(std::uint32_t row, std::uint32_t query) const {
    Product product = products_[row * queries_.size() + query % queries_.size()];
    if (has_along_) product.value += row_along(row) * varied_query(query).along;
    return product;
  }

 private:
  bool has_along_;
  std::vector<TestVector> rows_;
  std::vector<TestVector> queries_;
  std::vector<Product> products_;
};

void queue_search(const ScanKernel& kernel, std::uint32_t query_count, const EncodedRows& encoded,
                  Queue queue, CheckBuffers* device) {
  const Search search{.rows = {.count = kTileRows},
                      .encoded = encoded,
                      .row_coeffs = device->unit_coeffs,
                      .query_count = query_count,
                      .query_codes = device->queries,
                      .query_coeffs = device->query_coeffs,
                      .states = device->states,
                      .candidate_slots = kTileRows,
                      .candidates = device->candidates[0]};
  kernel.scan->search(queue, search, {.tiles = 1}, {.prefilters = kernel.prefilters});
}

void queue_assignment(const ScanKernel& kernel, const EncodedRows& encoded, Queue queue,
                      CheckBuffers* device) {
  kernel.scan->assign(queue, {.rows = {.count = kTileRows},
                              .encoded = encoded,
                              .range = {0, kTileRows},
                              .query_codes = device->queries,
                              .query_count = kQueryGroup,
                              .centroid_coeffs = device->unit_coeffs,
                              .points = device->points,
                              .bands = kBands,
                              .leaders = device->leaders[0]});
}

void run(const ScanKernel& kernel, std::uint32_t query_count, const Stream& stream, CheckBuffers& buffers) {
  std::ranges::fill(buffers.unit_coeffs, BoundCoeffs{.scale = 1, .slack = 0});
  std::ranges::fill(buffers.points, PointCoeffs{.factor = 1});
  std::ranges::fill(buffers.query_coeffs, QueryCoeffs{kernels::kNotANumber, 0, 0});
  std::fill_n(buffers.query_coeffs, query_count, QueryCoeffs{kernels::kNoFloor, 0, 0});
  if (kernel.encoding != Encoding::kValues) {
    for (std::uint32_t row = 0; row < kTileRows; ++row) buffers.unit_coeffs[row].along = row_along(row);
    for (std::uint32_t query = 0; query < query_count; ++query)
      buffers.query_coeffs[query] = varied_query(query);
  }

  const Queue queue = stream.enter();
  const std::size_t bytes = offsetof(CheckBuffers, candidates) + query_count * sizeof buffers.candidates[0];
  DeviceBuffer memory;
  std::byte* on_device = memory.hold(bytes);
  auto* device = reinterpret_cast<CheckBuffers*>(on_device);
  const EncodedRows encoded{kernel.encoding, bytes_of_row(info(kernel.encoding).bits), kVectorBytes,
                            device->rows};
  stream.upload(on_device, reinterpret_cast<const std::byte*>(&buffers), bytes);
  queue_search(kernel, query_count, encoded, queue, device);
  if (kernel.assigns) queue_assignment(kernel, encoded, queue, device);
  stream.download(reinterpret_cast<std::byte*>(&buffers), on_device, bytes);
  stream.finish();
}

bool has_every_product(const CheckBuffers& buffers, const ExpectedProducts& reference, std::uint32_t query) {
  if (buffers.states[query].candidates != kTileRows) return false;
  std::bitset<kTileRows> seen;
  for (const Key key : buffers.candidates[query]) {
    const std::uint32_t row = kernels::key_row(key);
    if (row >= kTileRows) return false;
    const auto [value, tolerance] = reference.product(row, query);
    seen[row] = std::abs(kernels::key_value(key) - value) <= tolerance;
  }
  return seen.all();
}

// The first leader must be the product of the centroid that it names, and the second must bound the others.
bool has_right_leaders(const CheckBuffers& buffers, const ExpectedProducts& reference, std::uint32_t row) {
  for (std::uint32_t centroid = 0; centroid < kQueryGroup; ++centroid) {
    const Leaders leaders = buffers.leaders[row][centroid / kBandCentroids];
    const bool is_first = (std::bit_cast<std::uint32_t>(leaders.first) ^ centroid) % kBandCentroids == 0;
    const double leader = is_first ? leaders.first : leaders.second;
    const auto [value, tolerance] = reference.product(row, centroid);
    const double error = is_first ? std::abs(value - leader) : value - leader;
    // The centroid's place has taken the leader's last bits.
    if (!(error <= tolerance + std::abs(leader) * 0x1p-16 + 0x1p-126)) return false;
  }
  return true;
}

}  // namespace

// The kernel for k-means shows only two products in each band, so the search kernel that multiplies in the
// same way is checked with it.
bool keeps_its_bound(const ScanKernel& kernel, const Stream& stream) {
  const std::uint32_t query_count = kernel.assigns ? kQueryGroup : kernel.group;
  const ExpectedProducts reference{kernel, query_count};
  const auto buffers = std::make_unique<CheckBuffers>();
  reference.lay_out(*buffers, query_count);
  run(kernel, query_count, stream, *buffers);

  for (std::uint32_t query = 0; query < query_count; ++query) {
    if (!has_every_product(*buffers, reference, query)) return false;
  }
  for (std::uint32_t row = 0; kernel.assigns && row < kTileRows; ++row) {
    if (!has_right_leaders(*buffers, reference, row)) return false;
  }
  return true;
}

}  // namespace hrxdb::gpu
