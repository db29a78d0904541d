// Gives each row a key that suits the column's type, and sorts the keys.
#include "columns/row_order.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/errors.h"
#include "base/printing.h"
#include "base/text.h"
#include "columns/found_column.h"
#include "columns/groups.h"
#include "columns/string_tests.h"

namespace hrxdb {
namespace {

class RowSorter {
 public:
  RowSorter(const Corpus& corpus, const std::string& column, const RowSet& excluded, bool is_descending)
      : segments_{corpus.impl().segments},
        parts_{read_whole(corpus, column, excluded)},
        excluded_{excluded},
        is_descending_{is_descending} {}

  // Calls visit(row, value) for each row that takes part.
  template <typename Visit>
  void for_each(const Visit& visit) const {
    for (std::size_t i = 0; i < segments_.size(); ++i) {
      for (std::uint64_t index = 0; index < segments_[i].values.rows; ++index) {
        const std::uint64_t row = segments_[i].first_row + index;
        if (!excluded_.contains(row)) visit(row, parts_[i] != nullptr ? (*parts_[i])[index] : Value{});
      }
    }
  }

  template <typename KeyOf>
  [[nodiscard]] std::vector<std::uint64_t> sort_by(const KeyOf& key_of) const {
    std::vector<std::pair<std::invoke_result_t<KeyOf, Value>, std::uint64_t>> keyed;
    std::vector<std::uint64_t> rows;  // At first, the nulls.
    for_each([&](std::uint64_t row, const Value& value) {
      value.index() == 0 ? rows.push_back(row) : keyed.push_back({key_of(value), row});
    });
    std::ranges::sort(keyed, [&](const auto& a, const auto& b) {
      return is_descending_ && a.first != b.first ? b.first < a.first : a < b;
    });
    rows.insert(rows.begin(), keyed.size(), 0);
    std::ranges::transform(keyed, rows.begin(), [](const auto& entry) { return entry.second; });
    return rows;
  }

 private:
  const std::vector<Segment>& segments_;
  std::vector<const StoredColumn*> parts_;
  const RowSet& excluded_;
  bool is_descending_;
};

// A long double holds every integer and every double exactly.
long double number_of(const Value& value) {
  if (const auto* flag = std::get_if<bool>(&value)) return *flag ? 1 : 0;
  const auto* integer = std::get_if<std::int64_t>(&value);
  return integer != nullptr ? static_cast<long double>(*integer) : std::get<double>(value);
}

std::string_view text_of(const Value& value) { return std::get<std::string_view>(value); }

}  // namespace

std::vector<std::uint64_t> rows_in_order(const Corpus& corpus, const std::string& order,
                                         const RowSet& excluded) {
  const std::size_t colon = order.rfind(':');
  const std::string direction = colon == std::string::npos ? "" : lower_case(order.substr(colon + 1));
  const std::string column = has_word("asc desc", direction) ? order.substr(0, colon) : order;
  const ColumnType type = find_column(corpus, column).type;
  if (type == ColumnType::kJson) {
    throw usage_error(fmt::format("{}: column {} holds {}, which have no order", corpus.name(),
                                  excerpt(column), plural_of(type)));
  }

  const RowSorter sorter{corpus, column, excluded, direction == "desc"};
  if (type != ColumnType::kString) return sorter.sort_by(number_of);
  bool are_times = true;
  sorter.for_each([&](std::uint64_t /*row*/, const Value& value) {
    are_times = are_times && (value.index() == 0 || time_in(text_of(value)));
  });
  if (!are_times) return sorter.sort_by(text_of);
  return sorter.sort_by([](const Value& value) {
    const DateTime time = time_in(text_of(value)).value_or(DateTime{});
    return std::pair{time.seconds, time.nanoseconds};
  });
}

}  // namespace hrxdb
