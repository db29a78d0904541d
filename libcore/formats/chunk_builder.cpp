// Adds rows to a chunk. A bad row is filled with NaN, so that later rows keep their numbers.
#include "formats/chunk_builder.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "base/errors.h"
#include "base/text.h"
#include "formats/documents.h"

namespace hrxdb {
namespace {

constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();
constexpr std::size_t kMaxWaitingRows = 10000;

std::string wrong_length(std::size_t found, std::uint32_t dims, bool is_document) {
  if (found == 0) return is_document ? kNoVectorsProblem : "has no values";
  const char* has = is_document ? "has vectors of" : "has";
  if (dims == 0) return fmt::format("{} {} values, but the limit is {}", has, found, kMaxDims);
  return fmt::format("{} {}, but {} expected", has, counted(found, "value"),
                     dims == 1 ? "1 is" : fmt::format("{} are", dims));
}

}  // namespace

void ChunkBuilder::add(std::span<const float> values, std::string_view problem, std::string_view id,
                       std::uint64_t line, std::size_t vectors) {
  if (std::exchange(taken_, false)) {
    first_row_ += std::exchange(rows_, 0);
    values_.clear();
    documents_.clear();
    ids_.clear();
    kept_.clear();
    named_ = {};
    bad_.clear();
    lines_.clear();
  }
  const std::size_t stride = values.size() / std::max<std::size_t>(vectors, 1);
  const std::size_t width = cuts_rows_ ? std::min<std::size_t>(stride, dims_) : stride;
  const bool has_values = problem.empty() && width != 0;
  if (has_values && dims_ == 0 && width <= kMaxDims) {
    dims_ = static_cast<std::uint32_t>(width);
    if (!has_documents_) values_.assign(rows_ * dims_, kNaN);  // The rows so far were all bad.
  }
  ids_.set(rows_++, id);
  if (line != 0) lines_.push_back(line);
  const bool is_good = has_values && width == dims_;
  if (has_documents_) {
    const std::uint64_t first = documents_.empty() ? 0 : documents_.back().end;
    documents_.push_back({first, first + (is_good ? vectors : 0)});
  }
  if (is_good) {
    for (std::size_t at = 0; at < values.size(); at += stride)
      values_.insert(values_.end(), values.data() + at, values.data() + at + width);
    return;
  }
  if (!has_documents_) values_.insert(values_.end(), dims_, kNaN);
  bad_.push_back(
      {rows_ - 1, problem.empty() ? wrong_length(width, dims_, has_documents_) : std::string{problem}});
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
  RowChunk chunk{values, first_row_, ids_.view(), bad_, lines_, kept_.empty() ? nullptr : &kept_, &named_};
  if (has_documents_) {
    chunk.documents = {values.slice(0, documents_.back().end), documents_};
    chunk.values = chunk.documents.shape();
  }
  return chunk;
}

}  // namespace hrxdb
