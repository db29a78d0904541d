// Scans one tile of awkward vectors with unit terms and no floor, so that every dot product comes back as
// a candidate's bound, and compares them with the host's.
#include "backend/gpu/tile_check.h"

#include <fmt/format.h>

#include <algorithm>
#include <bitset>
#include <cmath>
#include <cstring>
#include <map>
#include <mutex>
#include <numeric>
#include <random>
#include <set>
#include <utility>
#include <vector>

#include "base/half.h"

namespace hrxdb::gpu {
namespace {

constexpr std::uint32_t kQueries = 32;
constexpr std::uint32_t kVectorBytes = 2 * kStepBytes;

// All that the scan reads and writes.
struct alignas(kStepBytes) Trial {
  std::byte rows[kTileRows][kVectorBytes];
  std::byte queries[kQueryGroup][kVectorBytes];
  RowTerms row_terms[kTileRows];
  QueryTerms query_terms[kQueryGroup];
  QueryState states[kQueries];
  Key candidates[kQueries][kTileRows];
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

struct Vector {
  std::vector<double> values;
  double length = 0;
};

double dot(const Vector& a, const Vector& b) {
  return std::transform_reduce(a.values.begin(), a.values.end(), b.values.begin(), 0.0);
}

// Writes vectors of the first `kinds` kinds in turn, and returns what they stand for.
std::vector<Vector> lay_vectors(std::byte (*codes)[kVectorBytes], std::uint32_t count, unsigned kinds,
                                unsigned bits) {
  const std::uint32_t dims = kVectorBytes * 8 / bits;
  std::minstd_rand random{count};
  std::vector<Vector> vectors(count, {std::vector<double>(dims)});
  for (std::uint32_t index = 0; index < count; ++index) {
    Vector& vector = vectors[index];
    const auto kind = static_cast<Kind>(index % kinds);
    for (std::uint32_t i = 0; i < dims; ++i) {
      const auto noise = static_cast<std::uint32_t>(random() >> 8);
      if (bits == 16) {
        const std::uint16_t half = awkward_half(kind, i, i == index, noise);
        std::memcpy(&codes[index][i * sizeof half], &half, sizeof half);
        vector.values[i] = half_to_float(half);
      } else {
        const std::int8_t byte = awkward_byte(kind, i, i == index, noise);
        codes[index][i] = static_cast<std::byte>(byte);
        vector.values[i] = byte;
      }
    }
    vector.length = std::sqrt(dot(vector, vector));
  }
  return vectors;
}

void run(Scan scan, unsigned bits, const Stream& stream, Trial& trial) {
  std::ranges::fill(trial.row_terms, RowTerms{.scale = 1, .slack = 0});
  std::ranges::fill(trial.query_terms, QueryTerms{kernels::kNotANumber, 0, 0});
  std::fill_n(trial.query_terms, kQueries, QueryTerms{kernels::kNoFloor, 0, 0});

  const Queue queue = stream.enter();
  DeviceBuffer memory;
  auto* device = memory.hold<Trial>(1);
  const Search search{.rows = {.count = kTileRows},
                      .image = {bits, kVectorBytes, kVectorBytes, device->rows[0]},
                      .row_terms = device->row_terms,
                      .query_count = kQueries,
                      .query_images = device->queries[0],
                      .query_terms = device->query_terms,
                      .states = device->states,
                      .candidate_slots = kTileRows,
                      .candidates = device->candidates[0]};
  stream.upload(device, &trial, 1);
  scan_function(scan)(queue, search, {.tiles = 1}, {});
  stream.download(&trial, device, 1);
  stream.finish();
}

bool keeps_the_bound(Scan scan, unsigned bits, const Stream& stream) {
  const auto trial = std::make_unique<Trial>();
  const std::vector<Vector> rows = lay_vectors(trial->rows, kTileRows, kKinds, bits);
  const std::vector<Vector> queries = lay_vectors(trial->queries, kQueries, kTiny, bits);
  run(scan, bits, stream, *trial);

  // Sums of bytes are exact, and these are small enough to stay so as floats.
  const double relative = bits == 16 ? fp16_sum_error(kVectorBytes / 2) : 0;
  const double absolute =
      bits == 16 && matrix_tile_flushes_subnormals() ? fp16_flush_error(kVectorBytes / 2) : 0;
  for (std::uint32_t query = 0; query < kQueries; ++query) {
    if (trial->states[query].candidates != kTileRows) return false;
    std::bitset<kTileRows> seen;
    for (const Key key : trial->candidates[query]) {
      const std::uint32_t row = kernels::key_row(key);
      if (row >= kTileRows) return false;
      const double error = std::abs(kernels::key_value(key) - dot(rows[row], queries[query]));
      seen[row] = error <= (relative * rows[row].length + absolute) * queries[query].length;
    }
    if (!seen.all()) return false;
  }
  return true;
}

}  // namespace

Scan trusted_scan(Scan wanted, unsigned bits, int ordinal, const Stream& stream,
                  const WarningHandler& on_warning) {
  // A count of bits has no rounding.
  if (bits == 1 || (wanted != Scan::kMatrixTiles && wanted != Scan::kPipelined)) return wanted;

  struct Record {
    std::set<unsigned> tested_bits;
    bool sound = true;
  };
  static std::mutex mutex;
  static std::map<std::pair<int, Scan>, Record> records;

  std::unique_lock lock{mutex};
  Record& record = records[{ordinal, wanted}];
  if (!record.sound) return Scan::kPlainTiles;
  if (record.tested_bits.contains(bits)) return wanted;
  record.sound = keeps_the_bound(wanted, bits, stream);
  record.tested_bits.insert(bits);
  if (record.sound) return wanted;

  lock.unlock();
  warn(on_warning,
       fmt::format("{}:{}: the matrix cores failed a test of their accuracy (scan={}, {} bits), so a "
                   "slower scan is used; results are still exact",
                   kBackendName, ordinal, name_of(wanted), bits));
  return Scan::kPlainTiles;
}

}  // namespace hrxdb::gpu
