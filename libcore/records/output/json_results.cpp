// Prints the keys of an answer's JSON line, including the hashes with which a merge checks that partial
// results belong together.
#include "records/output/json_results.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/digest.h"
#include "base/names.h"
#include "base/printing.h"
#include "records/queries/queries.h"
#include "records/results/labelled_hits.h"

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

// Hashes the values and ids of up to `count` rows, evenly spread over the corpus.
std::uint64_t digest_of_rows(const Corpus& corpus, std::uint64_t count) {
  Digest digest;
  count = std::min(count, corpus.rows());
  for (std::uint64_t i = 0; i < count; ++i) {
    const std::uint64_t row = i * corpus.rows() / count;
    digest.add_list(corpus.vectors_of(row)).add_list(corpus.id(row).value_or(""));
  }
  return digest.value() >> 32;
}

// The keys with which a merge checks that the parts cover the corpus and exclude the same rows. The hash of
// the first row still matches if rows were appended to the corpus between two parts.
std::string describe_whole(const Corpus& corpus, const RowSet& excluded) {
  constexpr std::uint64_t kSampledRows = 1024;
  std::string keys = fmt::format(R"(,"of":{})", corpus.rows());
  if (corpus.impl().has_tables) {  // A sample of their rows would decode them all.
    Digest digest;
    for (const Segment& segment : corpus.impl().segments)
      digest.add(segment.table ? segment.table->digest : segment.values.rows);
    keys += fmt::format(R"(,"tables":"{:08x}")", digest.value() >> 32);
  } else {
    keys += fmt::format(R"(,"first":"{:08x}","corpus":"{:08x}")", digest_of_rows(corpus, 1),
                        digest_of_rows(corpus, kSampledRows));
  }
  if (excluded.bitmap())
    keys += fmt::format(R"(,"filter":"{:08x}")", Digest{}.add_list(*excluded.bitmap()).value() >> 32);
  return keys;
}

}  // namespace

JsonResults::JsonResults(const RowPrinter& rows, const OutputOptions& options, const OutputContext& context)
    : rows_{rows},
      corpus_rows_{context.corpus.rows()},
      k_{context.search.k},
      self_first_{context.self_first} {
  if (!context.is_part) return;
  const SearchOptions& search = context.search;
  const std::uint64_t end = std::min(search.rows.end, corpus_rows_);
  part_ = fmt::format(R"(,"part":{{"rows":[{},{}],"metric":"{}","k":)",
                      context.numbers.of(std::min(search.rows.begin, end)), context.numbers.of(end),
                      name_of(search.metric));
  Digest digest;
  digest.add(search.bounds.min).add(search.bounds.max).add_list(context.group_by);
  for (const std::string& name : options.show) digest.add_list(name);
  for (const std::string& rule : context.shared_rules) digest.add_list(rule);
  digest_ = digest.value();
  if (context.numbers.offset == 0) whole_ = describe_whole(context.corpus, search.excluded);
}

void JsonResults::print(std::string& out, const Answer& answer, std::size_t begin, std::size_t end) const {
  if (answer.earlier_hits + begin == 0) {
    append_integer(out += R"({"query":)", answer.query);
    if (answer.query_id) append_json_string(out += R"(,"query_id":)", *answer.query_id);
    if (!answer.query_fields.empty()) (out += R"(,"query_fields":)") += answer.query_fields;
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
  rows_.print_name(out, hit.row);
  append_decimal(out += R"(,"score":)", hit.score);
  if (hit.row < corpus_rows_) {  // A row that a query asks to have scored may be another shard's.
    if (const auto& group = rows_.group())
      append_json_value(out += R"(,"group":)", (*group)[hit.row], group->type());
    rows_.print_fields(out, hit.row);
  }
  out += '}';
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

// Prints the "part" key: everything that a merge needs to know about this partial result.
void JsonResults::print_part(std::string& out, const Answer& answer) const {
  out += part_ + spell_k(answer.own_k.value_or(k_));
  if (answer.own_k) out += R"(,"run_k":)" + spell_k(k_);
  if (answer.source != nullptr && answer.source->lifts_cap) out += R"(,"lifted":true)";
  out += whole_;
  if (self_first_) out += R"(,"self":"first")";
  if (answer.source != nullptr && !answer.source->scored_places.empty()) {
    out += fmt::format(R"(,"scored":[{}])", fmt::join(answer.source->scored_places, ","));
  }
  if (answer.source != nullptr && answer.source->lists_digest != 0) {
    out += fmt::format(R"(,"lists":"{:08x}")", answer.source->lists_digest >> 32);
  }
  const std::uint64_t digest =
      Digest{digest_}.add(answer.source != nullptr ? answer.source->digest : 0).value();
  out += fmt::format(R"(,"check":"{:08x}"}})", digest >> 32);
}

}  // namespace hrxdb
