#include "backend/gpu/image_choice.h"

#include <fmt/format.h>

#include <algorithm>

#include "backend/out_of_memory.h"

namespace hrxdb::gpu {
namespace {

// As measured on an H100. Only their ratios matter, and those are much the same on other cards.
constexpr double kBytesPerSecond = 3.0e12;
constexpr double kScatteredBytesPerSecond = 1.5e12;
constexpr double kMatrixBytesPerSecond = 6.0e14;  // Bytes of row multiplied by a query, whatever their code.
constexpr double kJudgeSeconds = 0.5e-12;         // For a row and a query; it overlaps the multiplication.
constexpr double kCandidateSeconds = 0.1e-9;
constexpr double kEncodeSecondsPerValue = 5e-12;
constexpr double kSketchSeconds = 20e-6;  // To encode the queries, and for a round or so more.

// For each survivor, the rounds nominate several rows that a later floor rules out.
constexpr double kCandidatesPerSurvivor = 8;

// With 4 bits, survivors rise steeply with any error of the model, and differ widely between queries.
constexpr double kCoarseCaution = 2;

}  // namespace

ImageChoice::ImageChoice(Resident& resident, const DeviceOptions& options, std::uint64_t sketch_budget_bytes)
    : resident_{resident},
      forced_{options.sketch},
      budget_bytes_{sketch_budget_bytes},
      model_{resident.rows().count, resident.rows().dims},
      queries_to_come_{options.expected_queries} {}

double ImageChoice::search_seconds(unsigned bits, std::size_t query_count, std::uint64_t k) const {
  const Rows& rows = resident_.rows();
  const Image shape = image_shape(rows, bits);
  const auto queries = static_cast<double>(query_count);
  const double passes =
      bits == 4 ? static_cast<double>(kernels::ceil_div<std::size_t>(query_count, kFewQueries)) : 1;
  const double read = passes * (shape.row_bytes + sizeof(RowTerms)) / kBytesPerSecond;
  const double multiply = queries * std::max(shape.query_bytes / kMatrixBytesPerSecond, kJudgeSeconds);
  const double rescore = rows.pitch * (rows.wide != nullptr ? 4.0 : 2.0) / kScatteredBytesPerSecond;
  const double nominate = kCandidateSeconds * kCandidatesPerSurvivor;
  return rows.count * std::max(read, multiply) +
         queries * model_.survivors(bits, k) * (bits == 4 ? kCoarseCaution : 1) * (rescore + nominate) +
         (bits == 16 ? 0 : kSketchSeconds);
}

bool ImageChoice::repays(unsigned bits, double saving, std::size_t query_count) {
  if (resident_.has_sketch(bits)) return true;
  if (!resident_.has_arrived()) return false;  // The upload hides the time of any scan.
  double& missed = missed_seconds_[bits / 8];
  missed += saving;
  const double to_come = saving * static_cast<double>(queries_to_come_) / static_cast<double>(query_count);
  const Rows& rows = resident_.rows();
  return missed + to_come > kEncodeSecondsPerValue * rows.count * rows.dims;
}

// Null if the sketch is not worth building, or has no room.
const DeviceSketch* ImageChoice::find(unsigned bits, double saving, std::size_t query_count) {
  const DeviceSketch*& found = found_[bits / 8];
  if (found == nullptr && !settled_ && (forced_ != Sketch::kAuto || repays(bits, saving, query_count))) {
    found = resident_.sketch(bits, budget_bytes_);
  }
  return found;
}

ChosenImage ImageChoice::with(const DeviceSketch* sketch, std::uint64_t k) const {
  if (sketch == nullptr) return {resident_.rows(), resident_.full_image(), model_.survivors(16, k)};
  return {resident_.rows(), sketch->image(), model_.survivors(sketch->image().bits, k), sketch->axis()};
}

ChosenImage ImageChoice::choose(std::size_t query_count, std::uint64_t k) {
  queries_to_come_ -= std::min<std::uint64_t>(queries_to_come_, query_count);
  if (resident_.rows().packed != nullptr) return full(k);
  const DeviceSketch* best = nullptr;

  if (forced_ == Sketch::k4Bits || forced_ == Sketch::k8Bits) {
    best = find(forced_ == Sketch::k4Bits ? 4 : 8, 0, query_count);
    if (best == nullptr) {
      throw backend::OutOfMemory(
          fmt::format("{}:{}: the sketch does not fit beside the corpus", kBackendName, resident_.ordinal()));
    }
  } else if (forced_ == Sketch::kAuto) {
    const auto seconds = [&](unsigned bits) { return search_seconds(bits, query_count, k); };
    const unsigned first = seconds(4) < seconds(8) ? 4 : 8;
    for (const unsigned bits : {first, 12 - first}) {
      const double saving = seconds(best != nullptr ? best->image().bits : 16) - seconds(bits);
      if (saving <= 0) continue;
      if (const DeviceSketch* sketch = find(bits, saving, query_count)) best = sketch;
    }
  }
  return with(best, k);
}

std::vector<ChosenImage> ImageChoice::settle(std::size_t query_count, std::uint64_t k) {
  settled_ = false;
  queries_to_come_ = UINT64_MAX;
  for (std::size_t count = 1; count < query_count; count *= 2) choose(count, k);
  std::vector<ChosenImage> images{choose(query_count, k)};
  settled_ = true;
  if (forced_ != Sketch::kAuto || resident_.rows().packed != nullptr) return images;

  images = {with(nullptr, k)};
  for (const DeviceSketch* sketch : found_) {
    if (sketch != nullptr) images.push_back(with(sketch, k));
  }
  return images;
}

}  // namespace hrxdb::gpu
