// Detects the format of a list of ids or row numbers, and reads it.
#include "formats/list_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <utility>
#include <vector>

#include "base/errors.h"
#include "base/printing.h"
#include "base/text.h"
#include "formats/binary/npy.h"
#include "formats/fields/field_choice.h"
#include "formats/fields/field_names.h"
#include "formats/format.h"
#include "formats/tables/modules.h"
#include "formats/text/cell_reader.h"
#include "formats/text/json_layout.h"
#include "formats/text/json_splitter.h"
#include "formats/text/sniff.h"

namespace hrxdb {
namespace {

IdList read_npy(std::unique_ptr<Input> input) {
  const std::string name = input->name();
  const NextItem next = read_npy_items(std::move(input), /*must_be_column=*/true);
  IdList items;
  for (Datum item = next(); item.kind != DatumKind::kAbsent; item = next()) {
    if (item.kind == DatumKind::kBoolean) {
      throw data_error(name + ": the array holds booleans, but ids or row numbers are expected",
                       "save numpy.flatnonzero(mask)");
    }
    items.push_back(id_text(item, name));
  }
  return items;
}

IdList read_table(std::unique_ptr<Input> input, const InputFormat& format, ListOf what) {
  const auto reader = format.open(std::move(input), {.list_of = what});
  IdList items;
  while (const auto chunk = reader->next()) {
    for (std::size_t i = 0; i < chunk->values.rows; ++i) items.push_back(chunk->ids[i]);
  }
  return items;
}

// A bracket is not enough, because a line of text may be an id such as "[CLS]" or "[1] Smith".
bool starts_as_json_array(std::string_view head) {
  const std::string_view line = trim(head.substr(0, head.find_first_of("\r\n")));
  if (!line.starts_with('[')) return false;
  const std::string_view inner = trim(line.substr(1));
  if (inner.empty()) return trim(head.substr(head.find('[') + 1)).find_first_of("\"0123456789") == 0;
  if (inner == "]" || inner.starts_with('"') || inner.starts_with("{\"")) return true;
  return inner.find_first_not_of("0123456789, ]") == std::string_view::npos && contains(inner, ',');
}

// Appends the items in a JSON value. An object is a record with an id field, a wrapper around the list, or a
// pandas series such as {"0": "a", "1": "b"}.
void add_json_items(const JsonNode& node, ListOf what, const std::string& place, IdList& items) {
  if (node.is_scalar()) {
    items.push_back(node.kind == JsonKind::kNull ? "" : node.text);
  } else if (node.is_array()) {
    const JsonItems list{node};
    for (std::size_t i = 0; i < list.size(); ++i) add_json_items(list[i], what, place, items);
  } else {
    std::vector<const JsonNode*> members;
    bool is_series = node.size > 1;
    for (const JsonNode& member : node) {
      is_series = is_series && parse_count(member.key) == members.size() && member.kind == JsonKind::kString;
      members.push_back(&member);
    }
    if (!is_series) members = {members[choose_list_field(keys_as_fields(node, place + " (JSON)"), what)]};
    for (const JsonNode* member : members) add_json_items(*member, what, place, items);
  }
}

IdList read_json(std::unique_ptr<Input> input, ListOf what) {
  JsonSplitter splitter{std::move(input), JsonSource::kFile};
  JsonTree tree{SIZE_MAX};
  IdList items;
  while (const auto record = splitter.next(Wait::kYes)) {
    const std::string place = fmt::format("{}:{}", splitter.input().name(), record->line);
    // A record may be one bare string, but JsonTree parses only arrays and objects.
    tree.parse(tree.hold(fmt::format("[{}]", record->text)));
    if (!tree.problem().empty()) throw file_error(place, "the list {}", tree.problem());
    add_json_items(tree.root(), what, place, items);
  }
  return items;
}

// A header has an id column, a column called "row", or the unnamed index column of a data frame.
bool is_list_header(std::span<const std::string_view> cells) {
  const auto is_heading = [](std::string_view cell) {
    return names_id(cell) || equal_but_for_case(cell, "row");
  };
  return std::ranges::any_of(cells, is_heading) || (cells.size() > 1 && cells.front().empty());
}

IdList read_cells(std::unique_ptr<Input> input, ListOf what) {
  Dialect dialect{input->suffix() == ".tsv" ? '\t' : ','};
  CellReader reader{std::move(input)};
  reader.try_as({';'});
  if (reader.next() && reader.cells().size() > 1 && is_list_header(reader.cells())) dialect.delimiter = ';';
  reader.read_as(dialect);

  IdList items;
  if (!reader.next()) return items;
  const bool has_header = is_list_header(reader.cells());
  FieldTable table{reader.name() + " (CSV)"};
  for (const std::string_view cell : reader.cells()) {
    table.fields.push_back(
        {std::string{has_header ? cell : ""}, FieldKind::kOther, has_header && cell.empty()});
  }
  const std::size_t column = choose_list_field(table, what);
  for (bool has_row = !has_header || reader.next(); has_row; has_row = reader.next()) {
    if (reader.cells().size() != table.fields.size()) {
      throw data_error(
          fmt::format("{}:{}: the line has {}, but the CSV's first has {}", reader.name(), reader.line(),
                      counted(reader.cells().size(), "cell"), table.fields.size()),
          "put an id that holds a comma in quotes, or call a plain list .txt");
    }
    items.push_back(reader.cells()[column]);
  }
  return items;
}

std::vector<std::string> other_spellings(std::string_view text) {
  text = trim(text);
  std::vector<std::string> spellings{std::string{text}};
  if (text.size() > 1 && (text.front() == '"' || text.front() == '\'') && text.back() == text.front()) {
    text = text.substr(1, text.size() - 2);
    spellings.emplace_back(text);
  }
  // Undo the escapes of TSV output, and the commonest ones of JSON.
  std::string& plain = spellings.emplace_back(text);
  plain.resize(unescape_in_place(plain, '\\', "\\tnr\"", "\\\t\n\r\""));
  // "7.0" may mean "7", but "007" is a different id.
  if (const auto number = contains(text, '.') ? parse_row_number(text) : std::nullopt) {
    spellings.push_back(std::to_string(*number));
  }
  if (parse_count(text)) spellings.push_back(std::string{text} + ".0");
  return spellings;
}

}  // namespace

std::optional<IdList> read_list_items(std::unique_ptr<Input>& input, ListOf items) {
  if (input->starts_with(kNpyMagic)) return read_npy(std::move(input));
  for (const InputFormat* format : {&kParquetFormat, &kArrowFormat}) {
    if (has_suffix(*format, input->suffix()) || format->probe(*input) == Evidence::kCertain) {
      return read_table(std::move(input), *format, items);
    }
  }
  input->decode_text();
  input->peek(1);
  if (const std::string_view head = input->buffered().substr(0, 512); contains(head, '\0')) {
    if (is_unmarked_utf16(head)) throw unmarked_utf16_error(input->name());
    throw data_error(input->name() + ": the file is binary, and in no format that a list can have",
                     "save the list as lines of text, .npy, JSON, CSV or Parquet");
  }
  if (has_word(".json .jsonl .ndjson", input->suffix()) || starts_as_json_array(input->buffered())) {
    return read_json(std::move(input), items);
  }
  if (has_word(".csv .tsv", input->suffix())) return read_cells(std::move(input), items);
  return std::nullopt;
}

ListReader::ListReader(std::unique_ptr<Input> input, ListOf items)
    : name_{input->name()}, file_{input->mapping()} {
  if (auto all = read_list_items(input, items)) {
    items_ = std::move(*all);
  } else {
    lines_.emplace(std::move(input));
  }
}

std::optional<std::string_view> ListReader::next(Wait wait) {
  while (lines_ || taken_ < items_.size()) {
    const std::optional<std::string_view> item = lines_ ? lines_->next(wait) : items_[taken_++];
    if (!item || !(lines_ ? trim(*item) : *item).empty()) return item;
  }
  return std::nullopt;
}

std::optional<std::uint64_t> ListReader::next_row(Wait wait) {
  while (const auto item = next(wait)) {
    const std::string_view text = trim(*item);
    if (starts_as_comment(text)) continue;
    if (const auto row = parse_row_number(text)) return row;
    throw data_error(
        fmt::format("{}: found {}, but a row number is expected", place(), excerpt(text)),
        "give one number a line, counting from 0; ids take `by` id, `only_ids` or `exclude_ids`");
  }
  return std::nullopt;
}

std::optional<std::uint64_t> ListReader::estimated_count() const {
  if (!lines_) return items_.size();
  if (!file_) return std::nullopt;
  return std::max<std::uint64_t>(std::ranges::count(file_->bytes(), std::byte{'\n'}), 1);
}

std::optional<std::uint64_t> parse_row_number(std::string_view text) {
  if (const auto count = parse_count(text)) return count;
  double number = -1;
  const bool is_number = std::from_chars(text.begin(), text.end(), number).ptr == text.end();
  if (!is_number || !(number >= 0 && number < 0x1p53) || std::trunc(number) != number) return std::nullopt;
  return static_cast<std::uint64_t>(number);
}

std::optional<std::string> recover_id(std::string_view text,
                                      const std::function<bool(std::string_view)>& is_known,
                                      const std::string& place) {
  const auto recover = [&](std::string_view item) -> std::optional<std::string> {
    std::vector<std::string> spellings = other_spellings(item);
    const auto known =
        std::ranges::find_if(spellings, [&](const std::string& id) { return !id.empty() && is_known(id); });
    return known == spellings.end() ? std::nullopt : std::optional{std::move(*known)};
  };
  if (auto id = recover(text)) return id;
  const auto is_id = [&](std::string_view cell) { return recover(cell).has_value(); };
  for (const char delimiter : {'\t', ',', ';', '|'}) {
    const std::vector<std::string_view> cells = split(text, delimiter);
    if (cells.size() == 1 || std::ranges::none_of(cells, is_id)) continue;
    throw data_error(
        fmt::format("{}: no row has the id {}, but it looks like several cells, of which one is an id", place,
                    excerpt(text)),
        "give each id by itself; cut -f N takes one column of a table");
  }
  return std::nullopt;
}

}  // namespace hrxdb
