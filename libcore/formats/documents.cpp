// Finds the padding of a 3-D array, and cuts mapped documents into chunks.
#include "formats/documents.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/errors.h"
#include "base/text.h"
#include "base/thread_pool.h"

namespace hrxdb {
namespace {

// Gives the chunk these documents, and lists those without vectors in `bad`.
void set_documents(RowChunk& chunk, const DocumentBlock& documents, std::vector<BadRow>& bad) {
  std::vector<BadRow> all;
  auto known = chunk.bad.begin();
  for (std::size_t i = 0; i < documents.ranges.size(); ++i) {
    if (known != chunk.bad.end() && known->index == i) {
      all.push_back(*known++);
    } else if (documents.ranges[i].empty()) {
      all.push_back({i, kNoVectorsProblem});
    }
  }
  chunk.bad = bad = std::move(all);
  chunk.documents = documents;
  chunk.values = documents.shape();
}

class PaddedDocumentReader final : public Reader {
 public:
  PaddedDocumentReader(std::unique_ptr<Reader> matrices, std::uint32_t dims)
      : matrices_{std::move(matrices)}, dims_{dims} {}

  std::optional<RowChunk> next() override {
    std::optional<RowChunk> chunk = matrices_->next();
    if (chunk) set_documents(*chunk, split(chunk->values, ranges_), bad_);
    return chunk;
  }

  std::optional<MappedRows> map() override {
    std::optional<MappedRows> rows = matrices_->map();
    if (!rows) return rows;
    const auto ranges = std::make_shared<std::vector<RowRange>>();
    rows->documents = split(rows->values, *ranges);
    rows->values = rows->documents.shape();
    const std::pair owners{rows->owner, ranges};
    rows->owner = std::make_shared<decltype(owners)>(owners);
    return rows;
  }

 private:
  DocumentBlock split(RowBlock values, std::vector<RowRange>& ranges) const {
    const std::uint32_t length = values.dims / dims_;
    values.rows *= length;
    values.dims = dims_;
    values.stride_bytes = values.row_bytes();
    ranges = unpadded_ranges(values, length);
    return {values, ranges};
  }

  std::unique_ptr<Reader> matrices_;
  std::uint32_t dims_;
  std::vector<RowRange> ranges_;
  std::vector<BadRow> bad_;
};

class MappedDocumentReader final : public Reader {
 public:
  explicit MappedDocumentReader(MappedRows rows) : rows_{std::move(rows)} {}

  std::optional<MappedRows> map() override { return rows_; }

  std::optional<RowChunk> next() override {
    RowChunk chunk{.first_row = next_row_};
    ids_.clear();
    for (std::size_t bytes = 0; next_row_ < rows_.values.rows && bytes < kChunkBytes; ++next_row_) {
      bytes += (rows_.documents.ranges[next_row_].size() + 1) * rows_.values.row_bytes();
      ids_.set(next_row_ - chunk.first_row, rows_.ids[next_row_]);
    }
    if (next_row_ == chunk.first_row) return std::nullopt;
    chunk.ids = ids_.view();
    set_documents(chunk, rows_.documents.slice(chunk.first_row, next_row_ - chunk.first_row), bad_);
    return chunk;
  }

 private:
  MappedRows rows_;
  std::uint64_t next_row_ = 0;
  IdList ids_;
  std::vector<BadRow> bad_;
};

}  // namespace

std::string too_many_vectors_problem(std::uint64_t count) {
  return fmt::format("has {} vectors, but the limit is {}", count, kMaxVectors);
}

std::string several_vectors_problem(std::uint64_t count) {
  return fmt::format("holds {} vectors, but one is expected {}", count, kUnlessMaxSim);
}

std::string mixed_widths_problem(std::size_t index, std::size_t width, std::size_t earlier_width) {
  return fmt::format("has {} in vector {}, but {} in vector 0", counted(width, "value"), index,
                     earlier_width);
}

std::vector<RowRange> unpadded_ranges(const RowBlock& vectors, std::uint32_t length) {
  constexpr std::size_t kTaskDocuments = 1024;
  std::vector<RowRange> ranges(vectors.rows / length);
  Parallel{}.for_each_slice(ranges.size(), kTaskDocuments, [&](Slice task, unsigned) {
    std::vector<float> values(vectors.dims);
    for (std::size_t i = task.begin; i < task.end; ++i) {
      RowRange& range = ranges[i];
      for (range = {i * length, (i + 1) * length}; !range.empty(); --range.end) {
        read_row(vectors, range.end - 1, values.data());
        if (std::ranges::any_of(values, [](float value) { return value != 0; })) break;
      }
    }
  });
  return ranges;
}

std::unique_ptr<Reader> read_padded_documents(std::unique_ptr<Reader> matrices, std::uint32_t dims) {
  return std::make_unique<PaddedDocumentReader>(std::move(matrices), dims);
}

std::unique_ptr<Reader> read_mapped_documents(MappedRows rows) {
  return std::make_unique<MappedDocumentReader>(std::move(rows));
}

Error plain_rows_error(const std::string& name, const ReadRequest& request) {
  return data_error(
      name + ": each row is one vector, but the maxsim metric takes documents of several",
      fmt::format("list how many vectors each has in a file, and give that as {}", request.lengths_option()));
}

Error mixed_rows_error(const std::string& name, bool has_documents) {
  return data_error(
      fmt::format("{}: row 0 is {}, but the rows before it are {}", name,
                  has_documents ? "a document" : "one plain vector",
                  has_documents ? "plain vectors" : "documents"),
      "ingest lists of lists or a 3-D array with `documents`, or a matrix by itself with `lengths`");
}

}  // namespace hrxdb
