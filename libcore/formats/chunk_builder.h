// Collects FP32 rows into chunks, for readers that parse one row at a time. A reader uses it like this:
//
//   std::optional<RowChunk> next() override {
//     while (!builder_.full() && has_more_input()) builder_.add(values, problem, id, line);
//     return builder_.take();
//   }
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "formats/reader.h"

namespace hrxdb {

class ChunkBuilder {
 public:
  // Unless options.dims is set, the first good row sets the dimension. `name` is for messages.
  // Queries with a prefix are cut here, because each may have any length from that one up.
  // Only a reader that can find several vectors in a row sets `has_documents`.
  ChunkBuilder(std::string name, const ReadRequest& request, bool has_documents = false)
      : name_{std::move(name)},
        cuts_rows_{request.role == Role::kQueries && request.options.prefix != 0},
        dims_{cuts_rows_ ? request.options.prefix : request.options.dims},
        skip_bad_{request.options.skip_bad},
        has_documents_{has_documents} {}

  // The row is bad if `problem` is not empty (see BadRow::reason), or if it has the wrong length. `line`
  // counts from 1, and is 0 in formats that have no lines. For a document, `values` holds `vectors` vectors
  // of one length.
  void add(std::span<const float> values, std::string_view problem, std::string_view id,
           std::uint64_t line = 0, std::size_t vectors = 1);
  // Call this after add(), once for each field in ReadRequest::keep.
  void keep(const Datum& datum) { kept_.push_back(datum); }
  // The same for ReadRequest::keeps_all.
  void keep(std::string_view name, const Datum& datum) {
    named_.rows.push_back(rows_ - 1);
    named_.names.push_back(name);
    named_.values.push_back(datum);
  }

  // Whether it is time to take(). Until the dimension is known, all rows are bad. With `skip_bad` they are
  // held back until it is known, and otherwise the first is returned at once, to be reported.
  [[nodiscard]] bool full() const {
    const std::size_t bytes =
        values_.size() * sizeof(float) + kept_.text_bytes() + named_.values.text_bytes();
    return !taken_ && (dims_ == 0 ? rows_ > 0 && !skip_bad_ : bytes >= kChunkBytes);
  }
  // The rows added since the last call, if any. They are valid until the next one is added.
  std::optional<RowChunk> take();

  [[nodiscard]] std::uint32_t dims() const { return dims_; }
  // How many rows have been added in all.
  [[nodiscard]] std::uint64_t rows() const { return first_row_ + rows_; }

 private:
  std::string name_;
  bool cuts_rows_;
  std::uint32_t dims_;
  bool skip_bad_;
  bool has_documents_;
  std::uint64_t first_row_ = 0;
  std::size_t rows_ = 0;
  bool taken_ = false;  // If set, the next add() starts a new chunk.
  std::vector<float> values_;
  std::vector<RowRange> documents_;
  IdList ids_;
  DatumList kept_;
  NamedDatums named_;
  std::vector<BadRow> bad_;
  std::vector<std::uint64_t> lines_;
};

}  // namespace hrxdb
