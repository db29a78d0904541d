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
#include "columns/found_column.h"
#include "columns/groups.h"

namespace hrxdb {
namespace {

std::string suggest_column(std::string_view wanted, const Corpus& corpus) {
  const std::vector<std::string> names = column_names(corpus);
  const auto has_lengths = [](const CorpusOrigin& origin) { return !origin.lengths.empty(); };
  if (names.empty() && std::ranges::any_of(corpus.impl().origins, has_lengths)) {
    return "with `lengths`, a file's own columns are those of single vectors, and are not used; "
           "hrxdb-ingest gives documents a column with `column` NAME=FILE";
  }
  if (names.empty()) return "hrxdb-ingest stores columns with `keep` FIELD or `column` NAME=FILE";
  if (std::string hint = did_you_mean(wanted, names); !hint.empty()) return hint;
  std::string list;
  for (const std::string& name : names) list += (list.empty() ? "" : ", ") + excerpt(name);
  return "it has " + list;
}

bool is_number(ColumnType type) { return type == ColumnType::kInteger || type == ColumnType::kFloat; }

}  // namespace

std::string plural_of(ColumnType type) {
  return type == ColumnType::kJson ? "lists or objects" : fmt::format("{}s", name_of(type));
}

FoundColumn find_column(const Corpus& corpus, const std::string& name) {
  FoundColumn found;
  const Segment* first = nullptr;  // The first segment in which the column is not all null.
  ColumnType first_type = ColumnType::kString;
  for (const Segment& segment : corpus.impl().segments) {
    const std::optional<SegmentColumn>& part = found.parts.emplace_back(SegmentColumn::find(segment, name));
    if (!part || (part->is_all_null() && first != nullptr)) continue;
    if (first == nullptr) {
      found.type = first_type = part->type();
      if (!part->is_all_null()) first = &segment;
    } else if (part->type() != found.type) {
      if (!is_number(part->type()) || !is_number(found.type)) {
        throw data_error(
            fmt::format("column {} holds {} in {}, but {} in {}", excerpt(name), plural_of(first_type),
                        first->name, plural_of(part->type()), segment.name),
            "ingest the files into one, which gives the column one type");
      }
      found.type = ColumnType::kFloat;
    }
  }
  if (found.parts.empty() ||
      std::ranges::any_of(found.parts, [](const auto& part) { return part.has_value(); }))
    return found;
  throw usage_error(fmt::format("{} has no column {}", corpus.name(), excerpt(name)),
                    suggest_column(name, corpus));
}

std::vector<std::string> column_names(const Corpus& corpus) {
  std::vector<std::string> names;
  for (const Segment& segment : corpus.impl().segments) SegmentColumn::list(segment, names);
  return names;
}

std::vector<std::string> expand_names(const Corpus& corpus, const std::vector<std::string>& names) {
  std::vector<std::string> all;
  for (const std::string& pattern : names) {
    for (const std::string& name : pattern == "*" ? column_names(corpus) : std::vector{pattern}) {
      if (std::ranges::count(all, name) == 0) all.push_back(name);
    }
  }
  return all;
}

std::vector<Column> columns_named(const Corpus& corpus, const std::vector<std::string>& names) {
  std::vector<Column> columns;
  for (const std::string& name : expand_names(corpus, names)) columns.emplace_back(corpus, name);
  return columns;
}

Column::Column(Corpus corpus, std::string_view name)
    : corpus_{std::move(corpus)}, name_{name}, type_{find_column(corpus_, name_).type} {}

Value Column::operator[](std::uint64_t row) const {
  const Segment& segment = corpus_.impl().segment_of(row);
  const auto part = SegmentColumn::find(segment, name_);
  return part ? part->whole()[row - segment.first_row] : Value{};
}

Groups Column::groups() const { return number_groups(corpus_, name_); }

}  // namespace hrxdb
