#include "records/output/json_results.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/digest.h"
#include "base/names.h"
#include "base/printing.h"

namespace hrxdb {
namespace {

std::string spell_k(std::uint64_t k) { return k == kAllRows ? R"("all")" : std::to_string(k); }

void print_labelled(std::string& out, const LabelledHits& list, std::size_t index) {
  append_integer(out += R"({"row":)", list.hits[index].row);
  if (!list.ids[index].empty()) append_json_string(out += R"(,"id":)", list.ids[index]);
  append_decimal(out += R"(,"score":)", list.hits[index].score);
  if (!list.groups[index].empty()) (out += R"(,"group":)") += list.groups[index];
  if (!list.fields[index].empty()) (out += R"(,"fields":)") += list.fields[index];
  out += '}';
}

// Of up to so many rows, spread over the corpus, and their ids.
std::uint64_t digest_of_rows(const Corpus& corpus, std::uint64_t count) {
  Digest digest;
  std::vector<float> values(corpus.dims());
  count = std::min(count, corpus.rows());
  for (std::uint64_t i = 0; i < count; ++i) {
    const std::uint64_t row = i * corpus.rows() / count;
    corpus.gather({&row, 1}, values);
    digest.add_list(values).add_list(corpus.id(row).value_or(""));
  }
  return digest.value() >> 32;
}

// Runs that share a corpus can also be held to cover it, and to leave out the same rows. One that has grown
// since still has its first row.
std::string describe_whole(const Corpus& corpus, const RowSet& excluded) {
  constexpr std::uint64_t kSampledRows = 1024;
  std::string keys = fmt::format(R"(,"of":{},"first":"{:08x}","corpus":"{:08x}")", corpus.rows(),
                                 digest_of_rows(corpus, 1), digest_of_rows(corpus, kSampledRows));
  if (excluded.bitmap())
    keys += fmt::format(R"(,"filter":"{:08x}")", Digest{}.add_list(*excluded.bitmap()).value() >> 32);
  return keys;
}

}  // namespace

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
      k_{search.k},
      self_first_{options.self_first} {
  if (options.names_part) {
    const std::uint64_t end = std::min(search.rows.end, corpus_rows_);
    part_ = fmt::format(R"(,"part":{{"rows":[{},{}],"metric":"{}","k":)",
                        row_offset_ + std::min(search.rows.begin, end), row_offset_ + end,
                        name_of(search.metric));
    Digest digest;
    digest.add(search.bounds.min).add(search.bounds.max).add_list(options.group_column);
    for (const std::string& name : options.shown_columns) digest.add_list(name);
    for (const std::string& rule : options.shared_rules) digest.add_list(rule);
    digest_ = digest.value();
    if (row_offset_ == 0) whole_ = describe_whole(corpus, search.excluded);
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
    print_hit(out, answer.hits, i, answer.hit_labels);
  }
  if (end == answer.hits.size() && !answer.is_continued) print_ending(out, answer);
}

void JsonResults::print_hit(std::string& out, std::span<const Hit> hits, std::size_t index,
                            const LabelledHits* labels) const {
  const Hit& hit = hits[index];
  if (labels != nullptr) return print_labelled(out, *labels, index);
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
  for (std::size_t i = 0; i < answer.scored.size(); ++i) {
    print_hit(out += i == 0 ? R"(,"scored":[)" : ",", answer.scored, i, answer.scored_labels);
  }
  if (!answer.scored.empty()) out += ']';
  if (!part_.empty()) print_part(out, answer);
  out += "}\n";
}

// All that hrxdb-merge needs to know.
void JsonResults::print_part(std::string& out, const Answer& answer) const {
  out += part_ + spell_k(answer.k.value_or(k_));
  if (answer.k) out += R"(,"run_k":)" + spell_k(k_);
  if (answer.query != nullptr && answer.query->lifts_cap) out += R"(,"lifted":true)";
  out += whole_;
  if (self_first_) out += R"(,"self":"first")";
  if (answer.query != nullptr && !answer.query->scored_places.empty()) {
    out += fmt::format(R"(,"scored":[{}])", fmt::join(answer.query->scored_places, ","));
  }
  if (answer.query != nullptr && answer.query->lists_digest != 0) {
    out += fmt::format(R"(,"lists":"{:08x}")", answer.query->lists_digest >> 32);
  }
  const std::uint64_t digest =
      Digest{digest_}.add(answer.query != nullptr ? answer.query->digest : 0).value();
  out += fmt::format(R"(,"check":"{:08x}"}})", digest >> 32);
}

}  // namespace hrxdb
