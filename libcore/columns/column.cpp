// Implements Column: finds a column by name in each file of a corpus, and settles on one type for it.
#include "hrxdb/column.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "base/edit_distance.h"
#include "base/errors.h"
#include "base/names.h"
#include "base/printing.h"
#include "base/text.h"
#include "columns/groups.h"
#include "store/corpus_impl.h"
#include "store/stored_column.h"

namespace hrxdb {
namespace {

std::string suggest_column(std::string_view wanted, const std::vector<std::string>& names) {
  if (names.empty()) return "hrxdb-ingest stores columns with `keep` FIELD or `column` NAME=FILE";
  const auto distance = [&](const std::string& name) {
    return edit_distance(lower_case(wanted), lower_case(name));
  };
  const std::string& nearest = *std::ranges::min_element(names, {}, distance);
  if (2 * distance(nearest) <= wanted.size()) return fmt::format("did you mean {}?", excerpt(nearest));
  std::string list;
  for (const std::string& name : names) list += (list.empty() ? "" : ", ") + excerpt(name);
  return "it has " + list;
}

bool is_number(ColumnType type) { return type == ColumnType::kInteger || type == ColumnType::kFloat; }

ColumnType common_type(const Corpus& corpus, const std::string& name) {
  const Segment* first = nullptr;  // The first segment in which the column is not all null.
  std::optional<ColumnType> type;
  for (const Segment& segment : corpus.impl().segments) {
    const StoredColumn* part = segment.column(name);
    if (part == nullptr || (part->is_all_null() && type)) continue;
    if (first == nullptr) {
      type = part->type;
      if (!part->is_all_null()) first = &segment;
    } else if (part->type != type) {
      if (!is_number(part->type) || !is_number(*type)) {
        throw data_error(
            fmt::format("column {} holds {}s in {}, but {}s in {}", excerpt(name),
                        name_of(first->column(name)->type), first->name, name_of(part->type), segment.name),
            "ingest the files into one, which gives the column one type");
      }
      type = ColumnType::kFloat;
    }
  }
  if (type) return *type;
  throw usage_error(fmt::format("{} has no column {}", corpus.name(), excerpt(name)),
                    suggest_column(name, column_names(corpus)));
}

}  // namespace

const StoredColumn* Segment::column(std::string_view column_name) const {
  if (!columns) return nullptr;
  const auto found = std::ranges::find(*columns, column_name, &StoredColumn::name);
  return found == columns->end() ? nullptr : &*found;
}

std::vector<std::string> column_names(const Corpus& corpus) {
  std::vector<std::string> names;
  for (const Segment& segment : corpus.impl().segments) {
    if (!segment.columns) continue;
    for (const StoredColumn& part : *segment.columns) {
      if (std::ranges::count(names, part.name) == 0) names.push_back(part.name);
    }
  }
  return names;
}

std::vector<Column> columns_named(const Corpus& corpus, const std::vector<std::string>& names) {
  std::vector<Column> columns;
  for (const std::string& pattern : names) {
    for (const std::string& name : pattern == "*" ? column_names(corpus) : std::vector{pattern}) {
      if (std::ranges::count(columns, name, &Column::name) == 0) columns.emplace_back(corpus, name);
    }
  }
  return columns;
}

Column::Column(Corpus corpus, std::string_view name)
    : corpus_{std::move(corpus)}, name_{name}, type_{common_type(corpus_, name_)} {}

Value Column::operator[](std::uint64_t row) const {
  const Segment& segment = corpus_.impl().segment_of(row);
  const StoredColumn* part = segment.column(name_);
  return part == nullptr ? Value{} : (*part)[row - segment.first_row];
}

Groups Column::groups() const {
  return std::make_shared<const std::vector<std::uint32_t>>(number_groups(corpus_.impl(), name_));
}

}  // namespace hrxdb
