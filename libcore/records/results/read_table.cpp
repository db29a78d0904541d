// Reads search results back from a table with a line for each hit.
#include <fmt/core.h>

#include <deque>

#include "base/decimal.h"
#include "base/errors.h"
#include "base/printing.h"
#include "base/text.h"
#include "formats/record_table.h"
#include "records/results/readers.h"

namespace hrxdb {
namespace {

enum Cell : std::uint8_t { kQuery, kRow, kScore, kQueryId, kId, kGroup };

class HitTableReader final : public ResultReader {
 public:
  explicit HitTableReader(std::unique_ptr<Input> input)
      : ResultReader{{.name = input->name(), .lists_empty_queries = false}},
        is_csv_{!is_parquet_or_arrow(*input)} {
    const auto choose = [this](const FieldTable& table) {
      RecordColumns columns;
      for (const char* name : {"query", "row", "score", "query_id", "id", "group"}) {
        if (columns.fields.emplace_back(table.find(name)) || columns.fields.size() > kQueryId) continue;
        throw table.error(
            fmt::format("these are not the results of a search: there is no column \"{}\"", name));
      }
      has_groups_ = columns.fields[kGroup].has_value();
      return columns;
    };
    read_records(std::move(input), choose, std::bind_front(&HitTableReader::add, this));
  }

  bool next(ResultList& list) override {
    if (lists_.empty()) return false;
    list = std::move(lists_.front());
    lists_.pop_front();
    return true;
  }

 private:
  // CSV has an apostrophe before a text that a spreadsheet would take for a formula.
  [[nodiscard]] std::string_view text_of(std::string_view cell) const {
    const bool is_guarded = is_csv_ && cell.size() > 1 && cell[0] == '\'' && contains("=+-@\t\r", cell[1]);
    return cell.substr(is_guarded ? 1 : 0);
  }

  void add(std::span<const std::string> cells, std::uint64_t line) {
    const auto query = parse_count(cells[kQuery]);
    const auto row = parse_count(cells[kRow]);
    const auto score = parse_number(cells[kScore]);
    if (!query || !row || !score)
      throw data_error(fmt::format("{}:{}: the query, the row or the score is not a number", name(), line));
    if (lists_.empty() || lists_.back().query != *query) {
      if (!lists_.empty() && *query < lists_.back().query) {
        throw data_error(
            fmt::format("{}:{}: query {} comes after query {}", name(), line, *query, lists_.back().query),
            "sort the table by query and rank");
      }
      lists_.push_back({.line = line, .query = *query});
      if (!cells[kQueryId].empty()) lists_.back().query_id = text_of(cells[kQueryId]);
    }
    LabelledHits& best = lists_.back().best;
    std::string group;
    if (has_groups_) append_json_string(group, text_of(cells[kGroup]));
    best.ids.set(best.hits.size(), text_of(cells[kId]));
    best.groups.set(best.hits.size(), group);
    best.hits.push_back({*row, *score});
  }

  bool is_csv_;
  bool has_groups_ = false;
  std::deque<ResultList> lists_;
};

}  // namespace

std::unique_ptr<ResultReader> read_table_results(std::unique_ptr<Input> input) {
  return std::make_unique<HitTableReader>(std::move(input));
}

}  // namespace hrxdb
