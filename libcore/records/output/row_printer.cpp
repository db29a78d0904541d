// Fetches the ids and columns of the rows that are about to be printed, and prints them.
#include "records/output/row_printer.h"

#include <algorithm>

#include "base/printing.h"

namespace hrxdb {

RowPrinter::RowPrinter(const std::vector<std::string>& show, const OutputContext& context)
    : has_ids_{context.corpus.has_ids()},
      numbers_{context.numbers},
      parallel_{context.threads},
      ids_{FetchedColumn::of_ids(context.corpus)} {
  if (!context.group_by.empty()) group_.emplace(context.corpus, context.group_by);
  for (const std::string& name : expand_names(context.corpus, show))
    fields_.emplace_back(context.corpus, name);
}

bool RowPrinter::needs_fetch() const {
  return ids_.needs_fetch() || (group_ && group_->needs_fetch()) ||
         std::ranges::any_of(fields_, &FetchedColumn::needs_fetch);
}

void RowPrinter::fetch(std::vector<std::uint64_t> rows) {
  sort_for_fetch(rows);
  ids_.fetch(rows, parallel_);
  if (group_) group_->fetch(rows, parallel_);
  for (FetchedColumn& column : fields_) column.fetch(rows, parallel_);
}

std::string_view RowPrinter::id(std::uint64_t row) const {
  const Value id = has_ids_ ? ids_[row] : Value{};
  return id.index() == 0 ? "" : std::get<std::string_view>(id);
}

void RowPrinter::print_name(std::string& out, std::uint64_t row, const RowKeys& keys) const {
  append_integer(out += keys.row, numbers_.of(row));
  if (const std::string_view text = id(row); !text.empty()) append_json_string(out += keys.id, text);
}

void RowPrinter::print_fields(std::string& out, std::uint64_t row, const RowKeys& keys) const {
  if (fields_.empty()) return;
  out += keys.fields;
  for (const FetchedColumn& column : fields_) {
    append_json_string(out += &column == &fields_.front() ? '{' : ',', column.name());
    append_json_value(out += ':', column[row], column.type());
  }
  out += '}';
}

void RowPrinter::print_tsv(std::string& out, std::uint64_t row) const {
  append_integer(out, numbers_.of(row));
  out += '\t';
  has_ids_ ? append_tsv_cell(out, id(row)) : append_integer(out, numbers_.of(row));
}

void RowPrinter::print_tsv_fields(std::string& out, std::optional<std::uint64_t> row) const {
  for (const FetchedColumn& column : fields_) {
    const Value value = row ? column[*row] : Value{};
    const auto* text = std::get_if<std::string_view>(&value);
    text != nullptr ? append_tsv_cell(out += '\t', *text) : append_value(out += '\t', value);
  }
}

void RowPrinter::print_tsv_headings(std::string& out, std::string_view prefix) const {
  for (const FetchedColumn& column : fields_) append_tsv_cell((out += '\t') += prefix, column.name());
}

}  // namespace hrxdb
