// Adds rows to a chunk. A bad row is filled with NaN, so that later rows keep their numbers.
#include "formats/chunk_builder.h"

#include <fmt/core.h>

#include <limits>

#include "base/errors.h"
#include "base/text.h"

namespace hrxdb {
namespace {

constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();
constexpr std::size_t kMaxWaitingRows = 10000;

std::string wrong_length(std::size_t found, std::uint32_t dims) {
  if (found == 0) return "has no values";
  if (dims == 0) return fmt::format("has {} values, but the limit is {}", found, kMaxDims);
  return fmt::format("has {}, but {} expected", counted(found, "value"),
                     dims == 1 ? "1 is" : fmt::format("{} are", dims));
}

}  // namespace

void ChunkBuilder::add(std::span<const float> values, std::string_view problem, std::string_view id,
                       std::uint64_t line) {
  if (std::exchange(taken_, false)) {
    first_row_ += std::exchange(rows_, 0);
    values_.clear();
    ids_.clear();
    kept_.clear();
    named_ = {};
    bad_.clear();
    lines_.clear();
  }
  if (cuts_rows_ && values.size() > dims_) values = values.first(dims_);
  const bool has_values = problem.empty() && !values.empty();
  if (has_values && dims_ == 0 && values.size() <= kMaxDims) {
    dims_ = static_cast<std::uint32_t>(values.size());
    values_.assign(rows_ * dims_, kNaN);  // The rows so far were all bad.
  }
  ids_.set(rows_++, id);
  if (line != 0) lines_.push_back(line);
  if (has_values && values.size() == dims_) {
    values_.insert(values_.end(), values.begin(), values.end());
    return;
  }
  values_.insert(values_.end(), dims_, kNaN);
  bad_.push_back({rows_ - 1, problem.empty() ? wrong_length(values.size(), dims_) : std::string{problem}});
  if (dims_ == 0 && rows_ >= kMaxWaitingRows) {
    throw data_error(fmt::format("{}: the first {} rows are all bad; row 0 {}", name_, rows_, bad_[0].reason),
                     "if good rows follow, give their dimension with `dims`");
  }
}

std::optional<RowChunk> ChunkBuilder::take() {
  if (taken_ || rows_ == 0) return std::nullopt;
  taken_ = true;
  const RowBlock values{reinterpret_cast<const std::byte*>(values_.data()), rows_, dims_, DType::kF32,
                        dims_ * sizeof(float)};
  return RowChunk{values, first_row_, ids_.view(), bad_, lines_, kept_.empty() ? nullptr : &kept_, &named_};
}

}  // namespace hrxdb
