// Stores each column as an array of values, a validity bitmap and, for strings, a dictionary.
#include "store/column_sections.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <unordered_map>

#include "base/bytes.h"
#include "base/errors.h"
#include "base/names.h"
#include "base/text.h"
#include "formats/hrx/hrx_file.h"
#include "io/spill_buffer.h"
#include "kernels/contract/array.h"

namespace hrxdb {
namespace {

constexpr std::string_view kListSection = "columns";
constexpr std::string_view kSourcesSection = "columns.sources";
constexpr auto kNeed = hrx::Need::kSkippable;

std::string section_name(std::size_t column, std::string_view part) {
  return fmt::format("column{}.{}", column, part);
}

// Dictionary-encodes strings. To bound its memory it clears its hash table when that grows too large, so one
// string may get more than one code.
class Dictionary {
 public:
  std::uint32_t code_of(std::string_view text) {
    if (const auto found = codes_.find(key_.assign(text)); found != codes_.end()) return found->second;
    if (count_ == UINT32_MAX) throw data_error(fmt::format("a column may hold {} different strings", count_));
    remembered_bytes_ += text.size() + kEntryBytes;
    if (remembered_bytes_ > kMaxRememberedBytes) {
      codes_.clear();
      remembered_bytes_ = text.size();
    }
    codes_.emplace(text, count_);
    bytes_.write(text);
    const std::uint64_t end = bytes_.size();
    ends_.write(&end, sizeof end);
    return count_++;
  }

  void write(hrx::Writer& writer, std::size_t column) {
    ends_.finish();
    bytes_.finish();
    writer.copy_section(section_name(column, "ends"), kNeed, ends_);
    writer.copy_section(section_name(column, "bytes"), kNeed, bytes_);
  }

 private:
  static constexpr std::size_t kMaxRememberedBytes = std::size_t{48} << 20;
  static constexpr std::size_t kEntryBytes = 80;

  std::unordered_map<std::string, std::uint32_t> codes_;
  std::string key_;
  std::size_t remembered_bytes_ = 0;
  std::uint32_t count_ = 0;
  SpillBuffer ends_;
  SpillBuffer bytes_;
};

// The value as 64 bits, of which the file stores the low StoredColumn::bytes_of(type) bytes.
std::uint64_t bits_of(const Value& value, Dictionary& strings) {
  if (const auto* flag = std::get_if<bool>(&value)) return *flag ? 1 : 0;
  if (const auto* integer = std::get_if<std::int64_t>(&value)) return *integer;
  if (const auto* number = std::get_if<double>(&value)) return std::bit_cast<std::uint64_t>(*number);
  if (const auto* text = std::get_if<std::string_view>(&value)) return strings.code_of(*text);
  return 0;
}

// `line` is the column's entry in the list of columns, such as "integer 3 year" (type, nulls, name). Returns
// nothing if a section is missing or has the wrong size.
std::optional<StoredColumn> read_column(const Reader& reader, std::size_t number, std::string_view line,
                                        const RowBlock& vectors) {
  const std::uint64_t rows = vectors.rows;
  const auto type = parse_column_type(take_word(line));
  const auto nulls = parse_count(take_word(line));
  const auto values = reader.section(section_name(number, "values"));
  if (!type || !nulls || !values || values->size() != rows * StoredColumn::bytes_of(*type))
    return std::nullopt;
  StoredColumn column{std::string{line}, *type, rows, *nulls, values->data()};
  column.file = vectors.file;

  if (*nulls != 0) {
    const auto valid = reader.section(section_name(number, "valid"));
    if (!valid || valid->size() != kernels::mask_words(rows) * sizeof(std::uint64_t)) return std::nullopt;
    column.valid = items_in<std::uint64_t>(*valid);
  }
  if (*type >= ColumnType::kString) {
    const auto ends = reader.section(section_name(number, "ends"));
    const auto bytes = reader.section(section_name(number, "bytes"));
    if (!ends || !bytes) return std::nullopt;
    column.strings = {items_in<std::uint64_t>(*ends), as_chars(*bytes), vectors.file};
  }
  return column;
}

}  // namespace

void ColumnWriter::write(const std::string& name, const std::string& source, ColumnType type,
                         const std::function<Value()>& next) {
  Dictionary strings;
  SpillBuffer valid;
  std::uint64_t nulls = 0;
  const std::size_t bytes = StoredColumn::bytes_of(type);
  writer_.begin_section(section_name(count_, "values"), kNeed);
  for (std::uint64_t first = 0; first < writer_.rows(); first += 64) {
    const std::uint64_t count = std::min<std::uint64_t>(64, writer_.rows() - first);
    std::array<std::byte, 64 * sizeof(std::uint64_t)> values{};
    std::uint64_t word = 0;
    for (std::uint64_t i = 0; i < count; ++i) {
      const Value value = next();
      const std::uint64_t bits = bits_of(value, strings);
      std::memcpy(&values.at(i * bytes), &bits, bytes);
      if (value != Value{}) word |= std::uint64_t{1} << i;
    }
    writer_.write(values.data(), count * bytes);
    valid.write(&word, sizeof word);
    nulls += count - std::popcount(word);
  }
  valid.finish();
  if (nulls != 0) writer_.copy_section(section_name(count_, "valid"), kNeed, valid);
  if (type >= ColumnType::kString) strings.write(writer_, count_);
  list_ += fmt::format("{} {} {}\n", name_of(type), nulls, name);
  sources_ += source + "\n";
  ++count_;
}

void ColumnWriter::finish() {
  if (count_ == 0) return;
  writer_.write_section(kListSection, list_, kNeed);
  writer_.write_section(kSourcesSection, sources_, kNeed);
}

std::vector<StoredColumn> find_columns(const Reader& reader, const RowBlock& vectors,
                                       const std::string& name) {
  const auto text_of = [&](std::string_view section) {
    const std::string_view text = as_chars(reader.section(section).value_or(std::span<const std::byte>{}));
    if (!text.empty()) vectors.file->check(text.data(), text.size());
    return text;
  };
  std::vector<StoredColumn> columns;
  std::string_view list = text_of(kListSection);
  const std::vector<std::string_view> sources = split(text_of(kSourcesSection), '\n');
  while (!list.empty()) {
    const std::size_t end = list.find('\n');
    auto column = read_column(reader, columns.size(), list.substr(0, end), vectors);
    if (!column || end == std::string_view::npos) {
      throw hrx::damaged(name, fmt::format("the sections of column {} do not fit its entry", columns.size()));
    }
    const bool has_source = columns.size() < sources.size() && !sources[columns.size()].empty();
    column->source = has_source ? sources[columns.size()] : column->name;
    columns.push_back(std::move(*column));
    list.remove_prefix(end + 1);
  }
  return columns;
}

}  // namespace hrxdb
