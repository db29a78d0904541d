// Tells the formats of a table apart, and goes through its records.
#include "formats/record_table.h"

#include <fmt/core.h>

#include "base/errors.h"
#include "formats/tables/modules.h"
#include "formats/tables/table_file.h"
#include "formats/text/cell_reader.h"
#include "formats/text/json_layout.h"
#include "formats/text/json_splitter.h"

namespace hrxdb {
namespace {

using Choose = std::function<RecordColumns(const FieldTable&)>;
using Visit = std::function<void(std::span<const std::string>, std::uint64_t)>;

const InputFormat* binary_format(Input& input) {
  for (const InputFormat* format : {&kParquetFormat, &kArrowFormat}) {
    if (has_suffix(*format, input.suffix()) || format->probe(input) == Evidence::kCertain) return format;
  }
  return nullptr;
}

void read_binary(const TableFile& file, const Choose& choose, const Visit& visit) {
  if (file.groups.empty()) return;
  FieldTable table{file.name};
  for (const TableField& field : file.fields) table.fields.push_back({field.name});
  const auto fields = choose(table).fields;
  std::vector<std::string> cells(fields.size());
  for (std::size_t group = 0; group < file.groups.size(); ++group) {
    std::vector<IdList> columns(fields.size());
    for (std::size_t i = 0; i < fields.size(); ++i) {
      const std::optional<std::size_t> field = fields[i];
      const auto cursor = field ? file.read_column(*field, group) : nullptr;
      while (const auto some = cursor ? cursor->next() : nullptr)
        some->for_each([&](const Datum& datum) { columns[i].push_back(datum.text); });
    }
    const RowRange rows = file.groups[group].rows;
    for (std::uint64_t row = 0; row < rows.size(); ++row) {
      for (std::size_t i = 0; i < fields.size(); ++i) cells[i] = columns[i][row];
      visit(cells, rows.begin + row + 1);
    }
  }
}

void read_json_records(std::unique_ptr<Input> input, const Choose& choose, const Visit& visit) {
  JsonSplitter splitter{std::move(input), JsonSource::kFile};
  JsonTree tree;
  std::optional<FieldTable> table;
  RecordColumns columns;
  std::vector<std::string> cells;
  std::string room;
  while (const auto record = splitter.next(Wait::kYes)) {
    const auto place = [&] { return fmt::format("{}:{}", splitter.input().name(), record->line); };
    tree.parse(record->text);
    if (!tree.problem().empty()) throw file_error(place(), "the line {}", tree.problem());
    if (!table) columns = choose(table.emplace(keys_as_fields(tree.root(), place())));
    cells.clear();
    for (const auto field : columns.fields)
      cells.emplace_back(datum_of(field ? tree.root().member(table->name(*field)) : nullptr, room).text);
    visit(cells, record->line);
  }
}

void read_cell_records(std::unique_ptr<Input> input, const Choose& choose, const Visit& visit) {
  CellReader reader{std::move(input)};
  Dialect dialect;
  for (const Dialect& candidate : {Dialect{'\t'}, Dialect{','}, Dialect{';'}, Dialect{' ', Escapes::kNone}}) {
    reader.try_as(dialect = candidate);
    if (reader.next() && reader.cells().size() > 1) break;
  }
  reader.read_as(dialect);
  if (!reader.next()) return;
  FieldTable table{fmt::format("{}:{}", reader.name(), reader.line())};
  for (const std::string_view cell : reader.cells()) table.fields.push_back({std::string{cell}});
  const RecordColumns columns = choose(table);
  std::vector<std::string> cells;
  for (bool has_record = !columns.has_header || reader.next(); has_record; has_record = reader.next()) {
    // A spreadsheet leaves blank rows, and files that were joined repeat their header.
    if (reader.is_blank() ||
        (columns.has_header && std::ranges::equal(reader.cells(), table.fields, {}, {}, &Field::name)))
      continue;
    if (reader.cells().size() != table.fields.size()) {
      throw data_error(fmt::format("{}:{}: the line has {}, but the first has {}", reader.name(),
                                   reader.line(), counted(reader.cells().size(), "cell"),
                                   table.fields.size()));
    }
    cells.clear();
    for (const auto field : columns.fields) cells.emplace_back(field ? reader.cells()[*field] : "");
    visit(cells, reader.line());
  }
}

}  // namespace

bool is_parquet_or_arrow(Input& input) { return binary_format(input) != nullptr; }

void read_records(std::unique_ptr<Input> input, const Choose& choose, const Visit& visit) {
  if (const InputFormat* format = binary_format(*input)) {
    return read_binary(*format->open_table(std::move(input), {.has_vectors = false}), choose, visit);
  }
  input->decode_text();
  const std::string_view head = trim(input->peek(64));
  (head.starts_with('{') || head.starts_with('[') ? read_json_records : read_cell_records)(std::move(input),
                                                                                           choose, visit);
}

}  // namespace hrxdb
