#include "formats/output/json_results.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/names.h"
#include "formats/printing.h"

namespace hrxdb {

void append_json_fields(std::string& out, std::span<const Column> columns, std::uint64_t row) {
  for (const Column& column : columns) {
    append_json_string(out += &column == &columns.front() ? '{' : ',', column.name());
    append_json_value(out += ':', column[row]);
  }
  out += '}';
}

JsonResults::JsonResults(const ResultOptions& options, const Corpus& corpus, const SearchOptions& search)
    : corpus_{corpus},
      corpus_rows_{corpus.rows()},
      has_ids_{corpus.has_ids()},
      row_offset_{options.row_offset},
      k_{search.k} {
  if (options.names_part) {
    const std::uint64_t end = std::min(search.rows.end, corpus_rows_);
    part_ = fmt::format(R"(,"part":{{"rows":[{},{}],"metric":"{}","k":)",
                        row_offset_ + std::min(search.rows.begin, end), row_offset_ + end,
                        name_of(search.metric));
  }
  if (!options.group_column.empty()) group_.emplace(corpus, options.group_column);
  fields_ = columns_named(corpus, options.shown_columns);
}

void JsonResults::print(std::string& out, const Answer& answer, std::size_t begin, std::size_t end) const {
  if (answer.earlier_hits + begin == 0) {
    append_integer(out += R"({"query":)", answer.number);
    if (answer.id) append_json_string(out += R"(,"query_id":)", *answer.id);
    if (answer.error.empty()) {
      out += R"(,"hits":[)";
    } else {
      append_json_string(out += R"(,"error":)", answer.error);
    }
  }
  for (std::size_t i = begin; i < end; ++i) {
    if (answer.earlier_hits + i > 0) out += ',';
    print_hit(out, answer.hits[i]);
  }
  if (end == answer.hits.size() && !answer.is_continued) print_ending(out, answer);
}

void JsonResults::print_hit(std::string& out, const Hit& hit) const {
  const bool is_ours = hit.row < corpus_rows_;  // A row to score may be another shard's.
  append_integer(out += R"({"row":)", hit.row + row_offset_);
  if (const auto id = has_ids_ && is_ours ? corpus_.id(hit.row) : std::nullopt) {
    append_json_string(out += R"(,"id":)", *id);
  }
  append_decimal(out += R"(,"score":)", hit.score);
  if (is_ours) print_columns(out, hit.row);
  out += '}';
}

void JsonResults::print_columns(std::string& out, std::uint64_t row) const {
  if (group_) append_json_value(out += R"(,"group":)", (*group_)[row]);
  if (!fields_.empty()) append_json_fields(out += R"(,"fields":)", fields_, row);
}

void JsonResults::print_ending(std::string& out, const Answer& answer) const {
  if (answer.error.empty()) out += ']';
  for (const Hit& hit : answer.scored)
    print_hit(out += &hit == &answer.scored.front() ? R"(,"scored":[)" : ",", hit);
  if (!answer.scored.empty()) out += ']';
  if (!part_.empty()) {
    const std::uint64_t k = answer.k.value_or(k_);
    out += part_ + (k == kAllRows ? R"("all")" : std::to_string(k)) + '}';
  }
  out += "}\n";
}

}  // namespace hrxdb
