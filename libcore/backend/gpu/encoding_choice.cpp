// The GPU's cost model: estimates a search's time in each encoding, and decides when to build a sketch.
#include "backend/gpu/encoding_choice.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "backend/engine.h"
#include "backend/gpu/scans.h"

namespace hrxdb::gpu {
namespace {

// As measured on an H100. Only their ratios matter, and those are much the same on other cards.
constexpr double kBytesPerSecond = 3.0e12;
constexpr double kScatteredBytesPerSecond = 2.0e12;
constexpr double kBoundTestSeconds = 0.25e-12;  // For a row and a query; it overlaps the multiplication.
constexpr double kCandidateSeconds = 0.1e-9;
constexpr double kEncodeSecondsPerValue = 5e-12;
constexpr double kProjectSecondsPerProduct = 0.07e-12;
constexpr double kHostProductsPerSecond = 2.5e9;  // For each thread that learns a basis.
constexpr double kSketchSeconds = 20e-6;          // To encode the queries, and for a round or so more.

// For each survivor, the rounds nominate several rows that a later floor rules out.
constexpr double kCandidatesPerSurvivor = 8;
constexpr double kCandidatesUnderGoodFloor = 3;
// A head's bound is far looser under an early floor. Only the largest groups of queries have the prefilter,
// which takes their candidates off the scan's path.
constexpr double kHeadCandidatesPerSurvivor = 24;
constexpr double kUnfilteredCandidateFactor = 2.5;
// What the prefilter adds to each product.
constexpr double kPrefilterBytes = 32;

// A scan of cells gathers its rows, once for seeds and once more. Its test of each product takes as long as
// multiplying this many bytes.
constexpr double kCellBytesPerSecond = 2.0e12 / 2;
constexpr double kCellMatrixBytesPerSecond = 2.0e14;
constexpr double kCellTestBytes = 96;

}  // namespace

double seconds_to_build(Encoding head, const Rows& rows) {
  return static_cast<double>(rows.count) * info(head).head_length *
         (kEncodeSecondsPerValue + rows.dims * kProjectSecondsPerProduct);
}

double seconds_to_learn(const Rows& rows, const Parallel& parallel) {
  return backend::learning_work(rows.dims) / (parallel.size() * kHostProductsPerSecond);
}

EncodingChoice::EncodingChoice(GpuResident& resident, const DeviceOptions& options,
                               std::uint64_t sketch_budget_bytes)
    : HeadChoice{resident.rows().count, resident.rows().dims, GpuSchedule::parse(options.schedule).head},
      resident_{resident},
      parallel_{options.threads},
      forced_{options.sketch},
      budget_bytes_{sketch_budget_bytes},
      model_{resident.rows().count, resident.rows().dims},
      queries_to_come_{options.expected_queries} {}

double EncodingChoice::search_seconds(Encoding encoding, std::size_t query_count, std::uint64_t k) const {
  return scan_seconds(encoding, query_count, model_.survivors(encoding, k) * info(encoding).survivor_margin);
}

double EncodingChoice::scan_seconds(Encoding encoding, std::size_t query_count, double rescored) const {
  const Rows& rows = resident_.rows();
  const EncodedRows shape = encoded_shape(rows, encoding);
  const auto queries = static_cast<double>(query_count);
  // Without matrix cores only the row scan is left, which reads the rows again for every few queries.
  const double passes = info(encoding).suits_matrix_cores() ? 1 : std::ceil(queries / kFewQueries);
  const double read = passes * (shape.row_bytes + sizeof(BoundCoeffs)) / kBytesPerSecond;
  const double product_bytes =
      info(encoding).is_head() ? shape.row_bytes + kPrefilterBytes : shape.query_bytes;
  const double multiply = queries * std::max(product_bytes / kMatrixBytesPerSecond, kBoundTestSeconds);
  const double rescore = rows.pitch * (rows.wide != nullptr ? 4.0 : 2.0) / kScatteredBytesPerSecond;
  const double nominate = kCandidateSeconds * candidates_per_survivor(encoding, query_count);
  return (probed_share_ ? probing_seconds(encoding, queries) : rows.count * std::max(read, multiply)) +
         queries * rescored * (rescore + nominate) + (info(encoding).is_sketch() ? kSketchSeconds : 0);
}

double EncodingChoice::candidates_per_survivor(Encoding encoding, std::size_t query_count) const {
  if (probed_share_ || has_tight_bounds_) return kCandidatesUnderGoodFloor;
  if (!info(encoding).is_head() || query_count <= kFewQueries) return kCandidatesPerSurvivor;
  return kHeadCandidatesPerSurvivor * (2 * query_count > kQueryGroup ? 1 : kUnfilteredCandidateFactor);
}

double EncodingChoice::probing_seconds(Encoding encoding, double queries) const {
  if (!info(encoding).suits_matrix_cores()) return kernels::kInfinity;
  const double row_bytes = encoded_shape(resident_.rows(), encoding).row_bytes;
  const double visits = queries * *probed_share_;
  return resident_.rows().count * (std::min(visits, 1.0) * row_bytes / kCellBytesPerSecond +
                                   visits * (row_bytes + kCellTestBytes) / kCellMatrixBytesPerSecond);
}

// Each round scores a little more than k rows, and a search with a head seldom has more than six.
double EncodingChoice::passing_leaders(double k, double rows) const {
  return k * std::min(1 + std::log(rows / k), probed_share_ ? 2.0 : 7.0);
}

bool EncodingChoice::repays(Encoding encoding, double saving, std::size_t query_count) {
  if (resident_.has_sketch(encoding)) return true;
  if (!resident_.has_arrived()) return false;  // The upload hides the time of any scan.
  const double to_come = saving * static_cast<double>(queries_to_come_) / static_cast<double>(query_count);
  const Rows& rows = resident_.rows();
  return building_[encoding].pays(saving, kEncodeSecondsPerValue * rows.count * rows.dims, to_come);
}

// Null if the sketch is not worth building, or has no room.
const DeviceSketch* EncodingChoice::find(Encoding encoding, double saving, std::size_t query_count) {
  const DeviceSketch*& found = found_[encoding];
  if (found == nullptr && !settled_ && (forced_ != Sketch::kAuto || repays(encoding, saving, query_count))) {
    found = resident_.sketch(encoding, budget_bytes_);
  }
  return found;
}

ChosenEncoding EncodingChoice::with(const DeviceSketch* sketch, std::uint64_t k) const {
  if (sketch == nullptr)
    return {resident_.rows(), resident_.full_encoding(), model_.survivors(Encoding::kValues, k)};
  return {resident_.rows(), sketch->encoded(), model_.survivors(sketch->encoded().encoding, k),
          sketch->basis()};
}

double EncodingChoice::head_build_seconds(Encoding head) const {
  return resident_.has_arrived() ? seconds_to_build(head, resident_.rows()) : kernels::kInfinity;
}

double EncodingChoice::learning_seconds() const { return seconds_to_learn(resident_.rows(), parallel_); }

const backend::HeadBasis* EncodingChoice::learn_basis(bool is_forced) {
  // The sample passes through the device's memory.
  if (!is_forced && resident_.sketch_bytes() + backend::learning_bytes(resident_.rows().dims) > budget_bytes_)
    return nullptr;
  return resident_.learn_basis(is_forced, parallel_);
}

ChosenEncoding EncodingChoice::choose_any(const backend::Batch& pass) {
  has_tight_bounds_ = pass.has_tight_bounds;
  const auto without_head = [&] {
    ChosenEncoding chosen = choose(pass.count, pass.k);
    chosen.may_abandon = true;
    return chosen;
  };
  if (forced_ != Sketch::kAuto || resident_.rows().packed != nullptr) return without_head();
  const auto seconds = [&](Encoding encoding) { return search_seconds(encoding, pass.count, pass.k); };
  const double rival = std::min(seconds(Encoding::kValues), backend::rank_sketches(seconds).front().first);
  const std::uint64_t to_come = queries_to_come_ - std::min<std::uint64_t>(queries_to_come_, pass.count);
  const std::optional<backend::ChosenHead> head = choose_head(pass, rival, to_come);
  if (!head || (head->seconds >= rival && !forces_head())) return without_head();

  queries_to_come_ = to_come;
  const DeviceSketch& sketch = *resident_.sketch(head->encoding, budget_bytes_);
  return {resident_.rows(), sketch.encoded(), head->rescored, sketch.basis(), head, true};
}

ChosenEncoding EncodingChoice::choose(std::size_t query_count, std::uint64_t k) {
  queries_to_come_ -= std::min<std::uint64_t>(queries_to_come_, query_count);
  if (resident_.rows().packed != nullptr) return full(k);
  const DeviceSketch* best = nullptr;

  if (const Encoding forced = kernels::forced_by(forced_); forced != Encoding::kValues) {
    best = find(forced, 0, query_count);
    if (best == nullptr) {
      throw backend::OutOfMemory(
          fmt::format("{}:{}: the sketch does not fit beside the corpus", kBackendName, resident_.ordinal()));
    }
  } else if (forced_ == Sketch::kAuto) {
    const auto seconds = [&](Encoding encoding) { return search_seconds(encoding, query_count, k); };
    const double plain = seconds(Encoding::kValues);
    for (const auto& [own, sketch] : backend::rank_sketches(seconds)) {
      if (best == nullptr && own < plain) best = find(sketch, plain - own, query_count);
    }
  }
  return with(best, k);
}

std::vector<ChosenEncoding> EncodingChoice::build_and_freeze(std::size_t query_count, std::uint64_t k) {
  settled_ = false;
  queries_to_come_ = UINT64_MAX;
  for (std::size_t count = 1; count < query_count; count *= 2) choose(count, k);
  std::vector<ChosenEncoding> encodings{choose(query_count, k)};
  settled_ = true;
  if (forced_ != Sketch::kAuto || resident_.rows().packed != nullptr) return encodings;

  encodings = {with(nullptr, k)};
  for (const Encoding sketch : kernels::kSketches) {
    if (found_[sketch] != nullptr) encodings.push_back(with(found_[sketch], k));
  }
  return encodings;
}

}  // namespace hrxdb::gpu
