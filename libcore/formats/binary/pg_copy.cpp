// PostgreSQL's binary COPY, with a column of pgvector's vector or halfvec. Everything is big-endian, and
// nothing records a column's type, so the first row with a vector shows which column is which.
#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "base/errors.h"
#include "base/half.h"
#include "base/text.h"
#include "formats/binary/formats.h"
#include "formats/chunk_builder.h"
#include "formats/field_choice.h"
#include "formats/input.h"
#include "formats/line_reader.h"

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

Field::Kind kind_of(std::string_view cell) {
  if (bytes_per_value(cell) > 0) return Field::Kind::kVector;
  if (std::ranges::none_of(cell, is_control)) return cell.empty() ? Field::Kind::kOther : Field::Kind::kText;
  return cell.size() == 2 || cell.size() == 4 || cell.size() == 8 ? Field::Kind::kNumber
                                                                  : Field::Kind::kOther;
}

class PgCopyReader final : public Reader {
 public:
  PgCopyReader(std::unique_ptr<Input> input, ReadRequest request)
      : input_{std::move(input)}, request_{std::move(request)}, builder_{input_->name(), request_.options} {
    if (!input_->starts_with(kMagic)) throw not_this_format(*input_, "PostgreSQL's binary COPY format");
    take(kMagic.size() + 4);  // With the flags.
    take(big_endian(take(4)));
  }

  std::optional<Chunk> next() override {
    while (!builder_.full() && read_cells()) add_row();
    return builder_.take();
  }

 private:
  std::string_view take(std::size_t bytes) {
    row_bytes_ += bytes;
    if (row_bytes_ > kMaxLineBytes) {
      throw data_error(fmt::format("{}: row {} is longer than {} MiB", input_->name(), builder_.rows(),
                                   kMaxLineBytes >> 20));
    }
    const std::string_view part = input_->peek(bytes);
    if (part.size() < bytes) {
      throw data_error(fmt::format("{}: the file is cut short in row {}", input_->name(), builder_.rows()));
    }
    input_->consume(bytes);
    return part;
  }

  bool read_cells() {
    row_bytes_ = 0;
    const std::uint64_t width = ended_ ? UINT16_MAX : big_endian(take(2));
    ended_ = width == UINT16_MAX;
    if (ended_ && !input_->peek(1).empty()) {
      throw data_error(input_->name() + ": data follows the end of the rows");
    }
    if (ended_) return false;
    cells_.resize(width);
    for (std::string& cell : cells_) {
      const std::uint64_t bytes = big_endian(take(4));
      cell = bytes == UINT32_MAX ? "" : take(bytes);  // A null.
    }
    return true;
  }

  void choose_columns() {
    std::vector<Field> fields;
    fields.reserve(cells_.size());
    for (const std::string& cell : cells_) fields.push_back({.kind = kind_of(cell)});
    vector_column_ = choose_vector_field(fields, request_, input_->name());
    id_column_ = choose_id_field(fields, request_, input_->name());
    ids_are_numbers_ = id_column_ && fields[*id_column_].kind == Field::Kind::kNumber;
  }

  [[nodiscard]] std::string_view cell(std::optional<std::size_t> column) const {
    return column && *column < cells_.size() ? std::string_view{cells_[*column]} : "";
  }

  [[nodiscard]] std::string id() const {
    const std::string_view bytes = cell(id_column_);
    if (!ids_are_numbers_ || bytes.empty() || bytes.size() > 8) return std::string{bytes};
    const std::size_t spare_bits = 64 - 8 * bytes.size();
    return std::to_string(static_cast<std::int64_t>(big_endian(bytes) << spare_bits) >> spare_bits);
  }

  void add_row() {
    if (!vector_column_) choose_columns();
    const std::string_view vector = cell(vector_column_);
    const std::size_t width = bytes_per_value(vector);
    if (width == 0) {
      builder_.add_bad(vector_column_ && vector.empty() ? "is null" : "has no vector or halfvec", id());
      return;
    }
    values_.clear();
    for (std::size_t at = kVectorHeaderBytes; at < vector.size(); at += width) {
      const auto bits = static_cast<std::uint32_t>(big_endian(vector.substr(at, width)));
      values_.push_back(width == 4 ? std::bit_cast<float>(bits)
                                   : half_to_float(static_cast<std::uint16_t>(bits)));
    }
    builder_.add(values_, id());
  }

  std::unique_ptr<Input> input_;
  ReadRequest request_;
  ChunkBuilder builder_;
  std::size_t row_bytes_ = 0;
  bool ended_ = false;
  std::vector<std::string> cells_;
  std::optional<std::size_t> vector_column_;
  std::optional<std::size_t> id_column_;
  bool ids_are_numbers_ = false;
  std::vector<float> values_;
};

Evidence probe(Input& input) { return input.starts_with(kMagic) ? Evidence::kCertain : Evidence::kAgainst; }

std::unique_ptr<Reader> open(std::unique_ptr<Input> input, const ReadRequest& request) {
  return std::make_unique<PgCopyReader>(std::move(input), request);
}

}  // namespace

const Format kPgCopyFormat{"pgcopy", ".pgcopy", probe, open};

}  // namespace hrxdb
