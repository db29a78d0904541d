// The merge job. Each part is the JSON output of a search over a range of rows. Their lists are read in step,
// a query at a time, and merged by score.
#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>
#include <memory>
#include <unordered_set>
#include <utility>
#include <vector>

#include "base/errors.h"
#include "base/names.h"
#include "base/printing.h"
#include "columns/groups.h"
#include "hrxdb/jobs.h"
#include "jobs/resume/job_checkpoint.h"
#include "kernels/contract/better.h"
#include "records/output/file_output.h"
#include "records/results/result_reader.h"

namespace hrxdb {
namespace {

constexpr std::size_t kHitsPerWrite = 1 << 16;
constexpr const char* kSameRun = "all parts must come from the same queries and options, but for the rows";

std::string spell_k(std::uint64_t k) { return k == kAllRows ? "all" : std::to_string(k); }
std::string spell_id(const std::optional<std::string>& id) { return id ? excerpt(*id) : "none"; }

// One part's file, and its list for the current query.
struct PartFile {
  std::unique_ptr<ResultReader> reader;
  ResultList list;
  ResultPart first;  // The "part" key of its first line.

  [[nodiscard]] std::string place() const { return reader->place(list); }
  [[nodiscard]] const ResultPart& said() const { return *list.part; }

  bool next() {
    if (!reader->next(list)) return false;
    if (!list.part) {
      throw data_error(place() + R"(: there is no "part", which says what rows were searched)",
                       "make each part with `rows` or `row_offset`, as jsonl");
    }
    const std::vector<Hit>& hits = list.best.hits;
    const bool pinned = said().self_first && !hits.empty() && hits.front().row == list.query;
    const auto is_own = [&](const Hit& hit) {
      return said().rows.contains(hit.row) && !std::isnan(hit.score);
    };
    if (!std::ranges::all_of(hits, is_own) ||
        !std::is_sorted(hits.begin() + (pinned ? 1 : 0), hits.end(), kernels::Better{said().metric})) {
      throw data_error(place() + ": the hits are not those of the part's rows, best first");
    }
    return true;
  }
};

// Reads all the parts in step, one query at a time, and checks that they belong together. They are sorted by
// their ranges of rows.
class PartSet {
 public:
  PartSet(std::span<const std::string> paths, std::optional<RowRange> rows) : rows_{rows} {
    for (const std::string& path : paths) parts_.push_back({open_results(std::make_unique<Input>(path))});
  }

  // Reads each part's next list, or returns false at the end.
  bool next() {
    const PartFile* ended = nullptr;
    const PartFile* going = nullptr;
    for (PartFile& part : parts_) (part.next() ? going : ended) = &part;
    if (going == nullptr) return false;
    if (ended != nullptr) {
      throw data_error(fmt::format("{}: query {} is not in {}, which ends before it", going->place(),
                                   going->list.query, ended->reader->name()),
                       kSameRun);
    }
    if (!std::exchange(started_, true)) arrange();
    for (const PartFile& part : parts_) check(part);
    return true;
  }

  [[nodiscard]] std::span<const PartFile> all() const { return parts_; }

 private:
  void arrange() {
    for (PartFile& part : parts_) part.first = part.said();
    std::ranges::sort(parts_, {}, [](const PartFile& part) {
      return std::pair{part.first.rows.begin, part.first.rows.end};
    });
    check_corpora();
    const PartFile* last = nullptr;
    std::uint64_t covered = rows_ ? rows_->begin : 0;
    std::uint64_t end = 0;
    for (const PartFile& part : parts_)
      end = std::max({end, part.first.corpus_rows.value_or(0), part.first.rows.end});
    if (rows_ && rows_->end != RowRange{}.end) end = rows_->end;
    for (const PartFile& part : parts_) {
      const RowRange rows = part.first.rows;
      if (rows.empty()) continue;
      if (rows_ && (rows & *rows_) != rows) {
        throw data_error(fmt::format("{} has rows {}:{}, which lie outside `rows`", part.reader->name(),
                                     rows.begin, rows.end));
      }
      if (rows.begin < covered) {
        throw data_error(fmt::format("{} and {} overlap: both have rows {}:{}", last->reader->name(),
                                     part.reader->name(), rows.begin, std::min(covered, rows.end)),
                         "each shard needs the `row_offset` of its first row");
      }
      if (rows.begin > covered) throw gap(covered, rows.begin);
      last = &part;
      covered = rows.end;
    }
    if (covered < end) throw gap(covered, end);
  }

  static Error gap(std::uint64_t begin, std::uint64_t end) {
    return data_error(fmt::format("no part has rows {}:{}", begin, end),
                      "name every part; to merge only a range of the rows, give `rows` A:B");
  }

  // Checks that the parts come from the same corpus and filters. A corpus may have grown between two runs, so
  // only parts that saw the same number of rows can be compared in full.
  void check_corpora() const {
    std::map<std::uint64_t, const PartFile*> models;
    const PartFile* earliest = nullptr;
    for (const PartFile& part : parts_) {
      if (!part.first.corpus_rows) continue;
      const PartFile& model = *models.emplace(*part.first.corpus_rows, &part).first->second;
      if (earliest == nullptr || earliest->first.corpus_rows == 0) earliest = &part;
      // Parts written by version 1.0.0 lack these hashes.
      const auto differ = [](const std::string& a, const std::string& b) {
        return !a.empty() && !b.empty() && a != b;
      };
      const bool has_other_rows =
          differ(part.first.corpus, model.first.corpus) || differ(part.first.tables, model.first.tables);
      if (has_other_rows ||
          (part.first.corpus_rows != 0 && differ(part.first.first_row, earliest->first.first_row))) {
        throw data_error(fmt::format("{} was made from another corpus than {}", part.reader->name(),
                                     (has_other_rows ? model : *earliest).reader->name()),
                         kSameRun);
      }
      if (part.first.filter == model.first.filter) continue;
      throw data_error(
          fmt::format("{} was made with other filters than {}", part.reader->name(), model.reader->name()),
          kSameRun);
    }
  }

  void check(const PartFile& part) const {
    const PartFile& model = parts_.front();
    const auto expect = [&](const char* what, const auto& found, const auto& expected, const auto& spell) {
      if (found == expected) return;
      throw data_error(fmt::format("{}: {} is {}, but in {} it is {}", part.place(), what, spell(found),
                                   model.place(), spell(expected)),
                       kSameRun);
    };
    const ResultPart& said = part.said();
    if (said.rows != part.first.rows || said.metric != part.first.metric) {
      throw data_error(part.place() + ": the rows or the metric are not those of the first line",
                       "name each part's file instead of joining them");
    }
    expect("the metric", said.metric, model.said().metric, [](Metric metric) { return name_of(metric); });
    expect("the query", part.list.query, model.list.query, std::identity{});
    expect("k", said.run_k.value_or(said.k), model.said().run_k.value_or(model.said().k), spell_k);
    // A query that names a row of another shard fails there, with no vector or id to compare.
    if (!part.list.error.empty() || !model.list.error.empty()) return;
    expect("k", said.k, model.said().k, spell_k);
    expect("the query's id", part.list.query_id, model.list.query_id, spell_id);
    if (said.check != model.said().check || said.lists != model.said().lists ||
        said.self_first != model.said().self_first) {
      throw data_error(
          fmt::format(
              "{}: query {} has another vector, rule, `index`, `where`, `group_by` or `show` than in {}",
              part.place(), part.list.query, model.place()),
          kSameRun);
    }
  }

  std::optional<RowRange> rows_;
  std::vector<PartFile> parts_;
  bool started_ = false;
};

// Normalises a group's JSON value, so that 2.0 from one shard matches 2 from another.
std::string group_key(std::string_view json) {
  double number = 0;
  const bool is_float = json.find_first_of(".e") != std::string_view::npos &&
                        std::from_chars(json.begin(), json.end(), number).ec == std::errc{};
  if (!is_float) return std::string{json};
  std::string key;
  append_json_value(key, whole_as_integer(number));
  return key;
}

// The best k of all the parts' hits, with one for each group.
void merge_hits(std::span<const PartFile> parts, std::uint64_t k, LabelledHits& merged) {
  struct Cursor {
    const LabelledHits* list;
    std::size_t index;
  };
  const ResultList& model = parts.front().list;
  const auto comes_later = [&, better = kernels::Better{model.part->metric}](const Cursor& a,
                                                                             const Cursor& b) {
    const Hit& first = a.list->hits[a.index];
    const Hit& second = b.list->hits[b.index];
    const bool pinned = model.part->self_first && (first.row == model.query || second.row == model.query);
    return pinned ? first.row != model.query : better(second, first);
  };
  std::vector<Cursor> heap;
  for (const PartFile& part : parts) {
    if (!part.list.best.hits.empty()) heap.push_back({&part.list.best, 0});
  }
  std::ranges::make_heap(heap, comes_later);

  std::unordered_set<std::string> groups;
  while (!heap.empty() && merged.hits.size() < k) {
    std::ranges::pop_heap(heap, comes_later);
    auto& [list, index] = heap.back();
    const std::string_view group = list->groups[index];
    if (group.empty() || groups.insert(group_key(group)).second) merged.append(*list, index);
    if (++index == list->hits.size()) {
      heap.pop_back();
    } else {
      std::ranges::push_heap(heap, comes_later);
    }
  }
}

// Merges the scored rows, in the order in which the query listed them. Each score comes from the part that
// holds the row.
LabelledHits merge_scored(std::span<const PartFile> parts) {
  std::map<std::pair<std::uint64_t, std::uint64_t>, std::pair<const LabelledHits*, std::size_t>> chosen;
  for (const PartFile& part : parts) {
    const LabelledHits& scored = part.list.scored;
    const std::vector<std::uint64_t>& places = part.said().scored_places;
    for (std::size_t i = 0; i < scored.hits.size(); ++i) {
      const Hit& hit = scored.hits[i];
      auto& choice = chosen[{i < places.size() ? places[i] : i, hit.row}];
      if (choice.first == nullptr || part.said().rows.contains(hit.row)) choice = {&scored, i};
    }
  }
  LabelledHits merged;
  for (const auto& [key, choice] : chosen) merged.append(*choice.first, choice.second);
  return merged;
}

ResultList merge_lists(std::span<const PartFile> parts, std::optional<std::uint64_t> k,
                       const JobControl& control) {
  const auto failed =
      std::ranges::find_if(parts, [](const PartFile& part) { return !part.list.error.empty(); });
  const PartFile& model = failed != parts.end() ? *failed : parts.front();
  ResultList merged{.query = model.list.query,
                    .query_id = model.list.query_id,
                    .query_fields = model.list.query_fields,
                    .error = model.list.error};
  const ResultPart& said = model.said();
  if (k > said.run_k.value_or(said.k)) {
    throw data_error(fmt::format("{}: `k` is {}, but the parts were made with {}", model.place(), spell_k(*k),
                                 said.run_k.value_or(said.k)),
                     "make them again with the larger `k`");
  }
  if (merged.error.empty()) {
    merge_hits(parts, said.run_k && !said.lifts_cap ? said.k : k.value_or(said.k), merged.best);
    merged.scored = merge_scored(parts);
  } else {
    control.report(data_error(model.place() + ": " + merged.error));
  }
  return merged;
}

void write(std::span<const ResultList> lists, Sink<Answer>& out) {
  std::vector<Answer> answers;
  for (const ResultList& list : lists) {
    answers.push_back({.query = list.query,
                       .query_id = list.query_id,
                       .hits = list.best.hits,
                       .error = list.error,
                       .scored = list.scored.hits,
                       .query_fields = list.query_fields,
                       .hit_labels = &list.best,
                       .scored_labels = &list.scored});
  }
  out.write(answers);
}

}  // namespace

void merge(std::span<const std::string> parts, const MergeOptions& options, Sink<Answer>& out,
           const JobControl& control) {
  if (parts.empty()) throw usage_error("no parts were named");
  JobCheckpoint checkpoint{control, out, [&] { return identify_job(parts, options); }};
  control.begin({"merging", "queries"});
  PartSet readers{parts, options.rows};
  bool more = readers.next();
  const ResultPart first = more ? readers.all().front().first : ResultPart{.k = SearchOptions{}.k};
  open_files(out, {.search = {.metric = first.metric, .k = options.k.value_or(first.run_k.value_or(first.k))},
                   .warn = control.warn,
                   .opener = checkpoint.opener()});
  if (!more) refuse_to_empty(out, "the parts have no queries");

  std::uint64_t done = 0;
  for (; more && done < checkpoint.start().done; ++done) more = readers.next();
  while (more) {
    std::vector<ResultList> lists;
    for (std::size_t hits = 0; more && hits < kHitsPerWrite; more = readers.next()) {
      const ResultList& list = lists.emplace_back(merge_lists(readers.all(), options.k, control));
      if (!list.error.empty()) checkpoint.count_bad_query();
      hits += 1 + list.best.hits.size() + list.scored.hits.size();
    }
    write(lists, out);
    checkpoint.mark({done += lists.size()});
    control.advance(lists.size());
  }
  checkpoint.finish([&] { out.finish(); });
}

}  // namespace hrxdb
