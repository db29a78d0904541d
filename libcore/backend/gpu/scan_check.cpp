// Scans one tile of awkward vectors with unit terms and no floor, so that every dot product comes back as
// a candidate's bound, and compares them with the host's.
#include "backend/gpu/scan_check.h"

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
// Further queries repeat these, which spares the host's arithmetic. Kernels move products about by powers of
// two, and no such distance is a multiple of this one.
constexpr std::uint32_t kDistinctQueries = 31;

// All that the kernel reads and writes.
struct alignas(kStepBytes) Trial {
  std::byte rows[kTileRows * kVectorBytes];
  std::byte queries[kQueryGroup * kVectorBytes];
  RowTerms unit_terms[kQueryGroup];  // Of the rows, or of the centroids.
  QueryTerms query_terms[kQueryGroup];
  PointTerms points[kTileRows];
  Leaders leaders[kTileRows][kBands];
  QueryState states[kQueryGroup];
  Key candidates[kQueryGroup][kTileRows];  // Last, as only those of the queries go to the device.
};

// Queries have only the kinds before kTiny, as the bound lets their subnormals be lost.
enum Kind : std::uint8_t { kNoise, kLarge, kCancelling, kSpike, kTiny, kKinds };

// Noise makes all vectors and positions differ, so that a product in the wrong place shows.
std::uint16_t awkward_half(Kind kind, std::uint32_t position, bool at_spike, std::uint32_t noise) {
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

std::int8_t awkward_byte(Kind kind, std::uint32_t position, bool at_spike, std::uint32_t noise) {
  switch (kind) {
    case kNoise: return static_cast<std::int8_t>(noise);
    case kLarge: return at_spike ? INT8_MAX : INT8_MIN;
    case kCancelling: return position % 2 == 0 ? INT8_MAX : INT8_MIN;
    case kSpike: return at_spike ? INT8_MIN : 1;
    default: return static_cast<std::int8_t>(noise % 3 - 1);
  }
}

// A vector as the kernel reads it, and the numbers that it stands for.
struct Vector {
  std::vector<std::byte> code;
  std::vector<double> values;
};

std::uint32_t bytes_of_row(unsigned bits) { return bits == 4 ? kVectorBytes / 2 : kVectorBytes; }

// Keeps the high half of each byte, laid out as Int4Code reads it.
void keep_4_bits(Vector& vector) {
  std::vector<std::byte> nibbles(bytes_of_row(4));
  for (std::uint32_t i = 0; i < kVectorBytes; ++i) {
    const std::byte high = vector.code[i] & std::byte{0xF0};
    vector.values[i] = static_cast<std::int8_t>(high) + 8;
    nibbles[i / (2 * kChunkBytes) * kChunkBytes + i % kChunkBytes] |=
        i / kChunkBytes % 2 == 0 ? high >> 4 : high;
  }
  vector.code = nibbles;
}

// Of the first `kinds` kinds in turn.
std::vector<Vector> make_vectors(std::uint32_t count, unsigned kinds, unsigned bits) {
  const std::uint32_t dims = bits == 16 ? kVectorBytes / 2 : kVectorBytes;
  std::minstd_rand random{count};
  std::vector<Vector> vectors(count, {std::vector<std::byte>(kVectorBytes), std::vector<double>(dims)});
  for (std::uint32_t index = 0; index < count; ++index) {
    Vector& vector = vectors[index];
    const auto kind = static_cast<Kind>(index % kinds);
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

double dot(const Vector& a, const Vector& b) {
  return std::transform_reduce(a.values.begin(), a.values.end(), b.values.begin(), 0.0);
}

double shared_ones(const Vector& a, const Vector& b) {
  int ones = 0;
  for (std::uint32_t i = 0; i < kVectorBytes; i += sizeof(std::uint64_t)) {
    std::uint64_t words[2];
    std::memcpy(&words[0], &a.code[i], sizeof words[0]);
    std::memcpy(&words[1], &b.code[i], sizeof words[1]);
    ones += std::popcount(words[0] & words[1]);
  }
  return ones;
}

// The vectors of a trial, and what the host makes of their products.
class Reference {
 public:
  struct Product {
    double value;
    double tolerance;
  };

  Reference(const ScanKernel& kernel, std::uint32_t query_count)
      : rows_{make_vectors(kTileRows, kKinds, kernel.bits)},
        queries_{make_vectors(std::min(query_count, kDistinctQueries), kTiny, std::max(kernel.bits, 8U))} {
    // Sums of bytes or bits are exact, and these are small enough to stay so as floats.
    const bool rounds = kernel.bits == 16;
    const bool flushes = rounds && kernel.scan->uses_matrix_cores && matrix_tile_flushes_subnormals();
    const double relative = rounds ? fp16_sum_error(kVectorBytes / 2) : 0;
    const double absolute = flushes ? fp16_flush_error(kVectorBytes / 2) : 0;
    std::vector<double> query_lengths;
    query_lengths.reserve(queries_.size());
    for (const Vector& query : queries_) query_lengths.push_back(std::sqrt(dot(query, query)));
    for (const Vector& row : rows_) {
      const double error = relative * std::sqrt(dot(row, row)) + absolute;
      for (std::size_t i = 0; i < queries_.size(); ++i)
        products_.push_back(
            {(kernel.bits == 1 ? shared_ones : dot)(row, queries_[i]), error * query_lengths[i]});
    }
  }

  void lay_out(Trial& trial, std::uint32_t query_count) const {
    std::byte* next = trial.rows;
    for (const Vector& row : rows_) next = std::ranges::copy(row.code, next).out;
    next = trial.queries;
    for (std::uint32_t i = 0; i < query_count; ++i)
      next = std::ranges::copy(queries_[i % queries_.size()].code, next).out;
  }

  [[nodiscard]] Product product(std::uint32_t row, std::uint32_t query) const {
    return products_[row * queries_.size() + query % queries_.size()];
  }

 private:
  std::vector<Vector> rows_;
  std::vector<Vector> queries_;
  std::vector<Product> products_;
};

void queue_search(const ScanKernel& kernel, std::uint32_t query_count, const Image& image, Queue queue,
                  Trial* device) {
  const Search search{.rows = {.count = kTileRows},
                      .image = image,
                      .row_terms = device->unit_terms,
                      .query_count = query_count,
                      .query_images = device->queries,
                      .query_terms = device->query_terms,
                      .states = device->states,
                      .candidate_slots = kTileRows,
                      .candidates = device->candidates[0]};
  kernel.scan->search(queue, search, {.tiles = 1}, {});
}

void queue_assignment(const ScanKernel& kernel, const Image& image, Queue queue, Trial* device) {
  kernel.scan->assign(queue, {.rows = {.count = kTileRows},
                              .image = image,
                              .range = {0, kTileRows},
                              .query_images = device->queries,
                              .query_count = kQueryGroup,
                              .centroid_terms = device->unit_terms,
                              .points = device->points,
                              .bands = kBands,
                              .leaders = device->leaders[0]});
}

void run(const ScanKernel& kernel, std::uint32_t query_count, const Stream& stream, Trial& trial) {
  std::ranges::fill(trial.unit_terms, RowTerms{.scale = 1, .slack = 0});
  std::ranges::fill(trial.points, PointTerms{.factor = 1});
  std::ranges::fill(trial.query_terms, QueryTerms{kernels::kNotANumber, 0, 0});
  std::fill_n(trial.query_terms, query_count, QueryTerms{kernels::kNoFloor, 0, 0});

  const Queue queue = stream.enter();
  const std::size_t bytes = offsetof(Trial, candidates) + query_count * sizeof trial.candidates[0];
  DeviceBuffer memory;
  std::byte* on_device = memory.hold(bytes);
  auto* device = reinterpret_cast<Trial*>(on_device);
  const Image image{kernel.bits, bytes_of_row(kernel.bits), kVectorBytes, device->rows};
  stream.upload(on_device, reinterpret_cast<const std::byte*>(&trial), bytes);
  queue_search(kernel, query_count, image, queue, device);
  if (kernel.assigns) queue_assignment(kernel, image, queue, device);
  stream.download(reinterpret_cast<std::byte*>(&trial), on_device, bytes);
  stream.finish();
}

bool has_every_product(const Trial& trial, const Reference& reference, std::uint32_t query) {
  if (trial.states[query].candidates != kTileRows) return false;
  std::bitset<kTileRows> seen;
  for (const Key key : trial.candidates[query]) {
    const std::uint32_t row = kernels::key_row(key);
    if (row >= kTileRows) return false;
    const auto [value, tolerance] = reference.product(row, query);
    seen[row] = std::abs(kernels::key_value(key) - value) <= tolerance;
  }
  return seen.all();
}

// The first leader must be the product of the centroid that it names, and the second must bound the others.
bool has_right_leaders(const Trial& trial, const Reference& reference, std::uint32_t row) {
  for (std::uint32_t centroid = 0; centroid < kQueryGroup; ++centroid) {
    const Leaders leaders = trial.leaders[row][centroid / kBandCentroids];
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
  const Reference reference{kernel, query_count};
  const auto trial = std::make_unique<Trial>();
  reference.lay_out(*trial, query_count);
  run(kernel, query_count, stream, *trial);

  for (std::uint32_t query = 0; query < query_count; ++query) {
    if (!has_every_product(*trial, reference, query)) return false;
  }
  for (std::uint32_t row = 0; kernel.assigns && row < kTileRows; ++row) {
    if (!has_right_leaders(*trial, reference, row)) return false;
  }
  return true;
}

}  // namespace hrxdb::gpu
