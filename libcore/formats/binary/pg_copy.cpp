// Reads PostgreSQL's binary COPY format, with a pgvector column of type vector or halfvec. All numbers are
// big-endian. The format does not record column types, so they are inferred from the first rows.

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

// Returns 4 if the cell is a vector, 2 if it is a halfvec, and otherwise 0.
std::size_t bytes_per_value(std::string_view cell) {
  if (cell.size() <= kVectorHeaderBytes || big_endian(cell.substr(2, 2)) != 0) return 0;
  const std::size_t dims = big_endian(cell.substr(0, 2));
  const std::size_t bytes = cell.size() - kVectorHeaderBytes;
  return bytes == 4 * dims || bytes == 2 * dims ? bytes / dims : 0;
}

// A sparsevec holds its dimension, its number of values, four unused bytes, and then the indexes and values.
bool is_sparse(std::string_view cell) {
  return cell.size() >= 12 && cell.size() == 12 + 8 * big_endian(cell.substr(4, 4)) &&
         big_endian(cell.substr(8, 4)) == 0 && big_endian(cell.substr(0, 4)) != 0;
}

FieldKind kind_of(std::string_view cell) {
  if (cell.empty()) return FieldKind::kEmpty;
  if (bytes_per_value(cell) > 0) return FieldKind::kVector;
  if (is_sparse(cell)) return FieldKind::kSparse;
  if (is_packed_uuid(cell) || std::ranges::none_of(cell, is_control)) return FieldKind::kText;
  return cell.size() == 2 || cell.size() == 4 || cell.size() == 8 ? FieldKind::kWhole : FieldKind::kOther;
}

// Combines the kinds of one column in two rows. Integers win, because one may look like text or like a vector
// of one value by chance, but not in every row.
FieldKind common_kind(FieldKind a, FieldKind b) {
  if (a == FieldKind::kWhole || b == FieldKind::kWhole) return FieldKind::kWhole;
  return std::max(a, b);
}

std::string text_of(std::string_view cell, FieldKind kind) {
  if (is_packed_uuid(cell)) return uuid_text(cell);
  if (kind != FieldKind::kWhole || cell.empty() || cell.size() > 8) return std::string{cell};
  const std::size_t spare_bits = 64 - 8 * cell.size();
  return std::to_string(static_cast<std::int64_t>(big_endian(cell) << spare_bits) >> spare_bits);
}

class PgCopyReader final : public Reader {
 public:
  PgCopyReader(std::unique_ptr<Input> input, ReadRequest request)
      : input_{std::move(input)}, request_{std::move(request)}, builder_{input_->name(), request_} {
    if (!input_->starts_with(kMagic)) throw not_this_format(*input_, "PostgreSQL's binary COPY format");
    take(kMagic.size() + 4);    // Also skips the flags.
    take(big_endian(take(4)));  // The header extension.
    choose_columns();
  }

  std::optional<RowChunk> next() override {
    for (; !builder_.full() && (!waiting_.empty() || read_row()); waiting_.pop_front()) {
      add_row(waiting_.front());
    }
    return builder_.take();
  }

 private:
  using CopyRow = std::vector<std::string>;

  std::string_view take(std::size_t bytes) {
    row_bytes_ += bytes;
    if (row_bytes_ > kMaxLineBytes) {
      throw file_error(input_->name(), "row {} is longer than {} MiB", rows_read_, kMaxLineBytes >> 20);
    }
    const std::string_view part = input_->take(bytes);
    if (part.size() == bytes) return part;
    throw file_error(input_->name(), "the file is cut short in row {}", rows_read_);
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

  static std::string_view cell(const CopyRow& row, std::optional<std::size_t> column) {
    return column && *column < row.size() ? std::string_view{row[*column]} : "";
  }

  void choose_columns() {
    FieldTable table{input_->name()};
    for (std::size_t bytes = 0; waiting_.size() < kSampleRows && bytes < kChunkBytes && read_row();
         bytes += row_bytes_) {
      const CopyRow& row = waiting_.back();
      table.fields.resize(std::max(table.fields.size(), row.size()), {.kind = FieldKind::kEmpty});
      for (std::size_t i = 0; i < row.size(); ++i) {
        table.fields[i].kind = common_kind(table.fields[i].kind, kind_of(row[i]));
      }
    }
    if (waiting_.empty()) return;
    table.load_sample = [&](std::size_t column) {
      std::vector<std::string> texts;
      texts.reserve(waiting_.size());
      for (const CopyRow& row : waiting_) {
        texts.push_back(text_of(cell(row, column), table.fields[column].kind));
      }
      return texts;
    };
    vector_column_ = choose_vector(table, request_);
    if (!vector_column_) throw no_vector_error(table, request_);
    id_column_ = choose_id(table, request_, vector_column_);
    if (id_column_) id_kind_ = table.fields[*id_column_].kind;
  }

  void add_row(const CopyRow& row) {
    const std::string id = text_of(cell(row, id_column_), id_kind_);
    const std::string_view vector = cell(row, vector_column_);
    const std::size_t width = bytes_per_value(vector);
    if (width == 0) {
      builder_.add({}, vector.empty() ? "is null" : "has no vector or halfvec", id);
      return;
    }
    values_.clear();
    for (std::size_t at = kVectorHeaderBytes; at < vector.size(); at += width) {
      const auto bits = static_cast<std::uint32_t>(big_endian(vector.substr(at, width)));
      values_.push_back(width == 4 ? std::bit_cast<float>(bits)
                                   : half_to_float(static_cast<std::uint16_t>(bits)));
    }
    builder_.add(values_, "", id);
  }

  std::unique_ptr<Input> input_;
  ReadRequest request_;
  ChunkBuilder builder_;
  std::size_t row_bytes_ = 0;
  bool ended_ = false;
  std::uint64_t rows_read_ = 0;
  std::deque<CopyRow> waiting_;  // Read, but not yet added.
  std::optional<std::size_t> vector_column_;
  std::optional<std::size_t> id_column_;
  FieldKind id_kind_ = FieldKind::kText;
  std::vector<float> values_;
};

}  // namespace

const InputFormat kPgCopyFormat{"pgcopy", ".pgcopy", probe_magic<kMagic>, open_as<PgCopyReader>};

}  // namespace hrxdb
