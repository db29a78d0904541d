// Looks up the corpus's columns for a table's headings.
#include "records/output/headings.h"

#include <algorithm>

#include "hrxdb/column.h"

namespace hrxdb {

CellType cell_type(ColumnType type) {
  switch (type) {
    case ColumnType::kBoolean: return CellType::kBoolean;
    case ColumnType::kInteger: return CellType::kInteger;
    case ColumnType::kFloat: return CellType::kFloat;
    default: return CellType::kText;
  }
}

Headings::Headings(const std::vector<std::string>& show, const OutputContext& context)
    : corpus_{context.corpus}, shown_{expand_names(corpus_, show)} {
  const bool is_id_column = corpus_.impl().facts.id_field.value_or("id") == "id" ||
                            std::ranges::count(column_names(corpus_), "id") == 0;
  shows_ids_ = corpus_.has_ids() && is_id_column && std::erase(shown_, "id") > 0;
}

void Headings::add(OutputColumn column, Presence presence) {
  all.push_back({std::move(column), Heading::Source::kCell, cells++, presence});
}

std::size_t Headings::add_row(const std::string& name, const std::string& id_name, Presence presence) {
  all.push_back({{name, CellType::kInteger}, Heading::Source::kRowNumber, cells, presence});
  if (corpus_.has_ids())
    add_fetched(cells, id_name, shows_ids_ ? FetchedColumn{corpus_, "id"} : FetchedColumn::of_ids(corpus_),
                presence);
  return cells++;
}

void Headings::add_members(const std::string& prefix) {
  all.push_back({.source = Heading::Source::kMembers,
                 .cell = cells++,
                 .presence = Presence::kIfUsed,
                 .prefix = prefix});
}

void Headings::add_column(std::size_t cell, const std::string& name, const std::string& column) {
  add_fetched(cell, name, {corpus_, column}, Presence::kAlways);
}

void Headings::add_shown(std::size_t cell, const std::string& prefix, Presence presence) {
  for (const std::string& name : shown_) {
    Heading& heading = add_fetched(cell, prefix + name, {corpus_, name}, presence);
    heading.prefix = prefix;
    heading.own_name = name;
  }
}

Heading& Headings::add_fetched(std::size_t cell, const std::string& name, FetchedColumn column,
                               Presence presence) {
  OutputColumn output{name, cell_type(column.type()), column.sources()};
  return all.emplace_back(Heading{std::move(output), Heading::Source::kColumn, cell, presence,
                                  std::make_shared<FetchedColumn>(std::move(column))});
}

}  // namespace hrxdb
