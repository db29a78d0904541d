// PostgreSQL's binary COPY, with a column of pgvector's vector or halfvec. Everything is big-endian, and
// nothing records a column's type, so the first rows show which column is which.
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <deque>

#include "base/errors.h"
#include "base/half.h"
#include "base/text.h"
#include "formats/binary/formats.h"
#include "formats/chunk_builder.h"
#include "formats/fields/field_choice.h"
#include "io/input.h"
#include "io/line_reader.h"

namespace hrxdb {
namespace {

constexpr std::string_view kMagic{"PGCOPY\n\xFF\r\n\0", 11};
constexpr std::size_t kVectorHeaderBytes = 4;  // The dimension, then two unused bytes.

std::uint64_t big_endian(std::string_view bytes) {
  std::uint64_t value = 0;
  for (const char byte : bytes) value = value << 8 | static_cast<unsigned char>(byte);
  return value;
}

// 4 for a vector, 2 for a halfvec and 0 for anything else.
std::size_t bytes_per_value(std::string_view cell) {
  if (cell.size() <= kVectorHeaderBytes || big_endian(cell.substr(2, 2)) != 0) return 0;
  const std::size_t dims = big_endian(cell.substr(0, 2));
  const std::size_t bytes = cell.size() - kVectorHeaderBytes;
  return bytes == 4 * dims || bytes == 2 * dims ? bytes / dims : 0;
}

// A sparsevec has its dimension, its count of values and four unused bytes, then an index and a value for
// each.
bool is_sparse(std::string_view cell) {
  return cell.size() >= 12 && cell.size() == 12 + 8 * big_endian(cell.substr(4, 4)) &&
         big_endian(cell.substr(8, 4)) == 0 && big_endian(cell.substr(0, 4)) != 0;
}

Field::Kind kind_of(std::string_view cell) {
  if (cell.empty()) return Field::Kind::kEmpty;
  if (bytes_per_value(cell) > 0) return Field::Kind::kVector;
  if (is_sparse(cell)) return Field::Kind::kSparse;
  if (is_packed_uuid(cell) || std::ranges::none_of(cell, is_control)) return Field::Kind::kText;
  return cell.size() == 2 || cell.size() == 4 || cell.size() == 8 ? Field::Kind::kWhole : Field::Kind::kOther;
}

// An integer may happen to look like text, and a bigint like a vector of one value. Neither does in every
// row.
Field::Kind common_kind(Field::Kind a, Field::Kind b) {
  if (a == Field::Kind::kWhole || b == Field::Kind::kWhole) return Field::Kind::kWhole;
  return std::max(a, b);
}

std::string text_of(std::string_view cell, Field::Kind kind) {
  if (is_packed_uuid(cell)) return uuid_text(cell);
  if (kind != Field::Kind::kWhole || cell.empty() || cell.size() > 8) return std::string{cell};
  const std::size_t spare_bits = 64 - 8 * cell.size();
  return std::to_string(static_cast<std::int64_t>(big_endian(cell) << spare_bits) >> spare_bits);
}

class PgCopyReader final : public Reader {
 public:
  PgCopyReader(std::unique_ptr<Input> input, ReadRequest request)
      : input_{std::move(input)}, request_{std::move(request)}, builder_{input_->name(), request_.options} {
    if (!input_->starts_with(kMagic)) throw not_this_format(*input_, "PostgreSQL's binary COPY format");
    take(kMagic.size() + 4);  // With the flags.
    take(big_endian(take(4)));
    choose_columns();
  }

  std::optional<Chunk> next() override {
    for (; !builder_.full() && (!waiting_.empty() || read_row()); waiting_.pop_front())
      add_row(waiting_.front());
    return builder_.take();
  }

 private:
  using Row = std::vector<std::string>;

  std::string_view take(std::size_t bytes) {
    row_bytes_ += bytes;
    if (row_bytes_ > kMaxLineBytes) {
      throw data_error(
          fmt::format("{}: row {} is longer than {} MiB", input_->name(), rows_read_, kMaxLineBytes >> 20));
    }
    const std::string_view part = input_->peek(bytes);
    if (part.size() < bytes) {
      throw data_error(fmt::format("{}: the file is cut short in row {}", input_->name(), rows_read_));
    }
    input_->consume(bytes);
    return part;
  }

  bool read_row() {
    row_bytes_ = 0;
    const std::uint64_t width = ended_ ? UINT16_MAX : big_endian(take(2));
    ended_ = width == UINT16_MAX;
    if (ended_ && !input_->peek(1).empty()) {
      throw data_error(input_->name() + ": data follows the end of the rows");
    }
    if (ended_) return false;
    for (std::string& cell : waiting_.emplace_back(width)) {
      const std::uint64_t bytes = big_endian(take(4));
      cell = bytes == UINT32_MAX ? "" : take(bytes);  // A null.
    }
    ++rows_read_;
    return true;
  }

  static std::string_view cell(const Row& row, std::optional<std::size_t> column) {
    return column && *column < row.size() ? std::string_view{row[*column]} : "";
  }

  void choose_columns() {
    FieldTable table{input_->name()};
    for (std::size_t bytes = 0; waiting_.size() < kSampleRows && bytes < kChunkBytes && read_row();
         bytes += row_bytes_) {
      const Row& row = waiting_.back();
      table.fields.resize(std::max(table.fields.size(), row.size()), {.kind = Field::Kind::kEmpty});
      for (std::size_t i = 0; i < row.size(); ++i)
        table.fields[i].kind = common_kind(table.fields[i].kind, kind_of(row[i]));
    }
    if (waiting_.empty()) return;
    table.sample = [&](std::size_t column) {
      std::vector<std::string> texts;
      texts.reserve(waiting_.size());
      for (const Row& row : waiting_) texts.push_back(text_of(cell(row, column), table.fields[column].kind));
      return texts;
    };
    vector_column_ = choose_vector(table, request_);
    if (!vector_column_) throw no_vector_error(table, request_);
    id_column_ = choose_id(table, request_, vector_column_);
    if (id_column_) id_kind_ = table.fields[*id_column_].kind;
  }

  void add_row(const Row& row) {
    const std::string id = text_of(cell(row, id_column_), id_kind_);
    const std::string_view vector = cell(row, vector_column_);
    const std::size_t width = bytes_per_value(vector);
    if (width == 0) {
      builder_.add_bad(vector.empty() ? "is null" : "has no vector or halfvec", id);
      return;
    }
    values_.clear();
    for (std::size_t at = kVectorHeaderBytes; at < vector.size(); at += width) {
      const auto bits = static_cast<std::uint32_t>(big_endian(vector.substr(at, width)));
      values_.push_back(width == 4 ? std::bit_cast<float>(bits)
                                   : half_to_float(static_cast<std::uint16_t>(bits)));
    }
    builder_.add(values_, id);
  }

  std::unique_ptr<Input> input_;
  ReadRequest request_;
  ChunkBuilder builder_;
  std::size_t row_bytes_ = 0;
  bool ended_ = false;
  std::uint64_t rows_read_ = 0;
  std::deque<Row> waiting_;  // Read, but not yet added.
  std::optional<std::size_t> vector_column_;
  std::optional<std::size_t> id_column_;
  Field::Kind id_kind_ = Field::Kind::kText;
  std::vector<float> values_;
};

Evidence probe(Input& input) { return input.starts_with(kMagic) ? Evidence::kCertain : Evidence::kAgainst; }

std::unique_ptr<Reader> open(std::unique_ptr<Input> input, const ReadRequest& request) {
  return std::make_unique<PgCopyReader>(std::move(input), request);
}

}  // namespace

const Format kPgCopyFormat{"pgcopy", ".pgcopy", probe, open};

}  // namespace hrxdb
