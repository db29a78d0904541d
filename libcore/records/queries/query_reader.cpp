// Joins the queries of one or more sources into batches, and gives each its id and its digest.
#include "records/queries/query_reader.h"

#include <algorithm>
#include <cmath>
#include <exception>
#include <filesystem>
#include <utility>

#include "base/bytes.h"
#include "base/digest.h"
#include "base/errors.h"
#include "formats/input_paths.h"
#include "store/corpus_impl.h"

namespace hrxdb {
namespace {

// A batch ends once the rules of its queries list this many rows.
constexpr std::size_t kBatchListedRows = 2 << 20;

// A batch of documents also ends at this many values.
constexpr std::size_t kBatchDocumentValues = 8 << 20;

// A file of lengths describes all the files of queries together, so those are opened as a corpus is.
QueryOptions with_lengths_applied(QueryOptions options, const Corpus& corpus) {
  QueryInput& input = options.input;
  if (input.vectors || input.read.lengths_path.empty()) return options;
  if (options.metric != Metric::kMaxSim) throw usage_error("`query_lengths` goes with `metric` maxsim");
  if (input.by != QueriesBy::kVector) throw usage_error("`query_lengths` does not go with `by`");
  ReadOptions read = input.read;
  read.ids_path.clear();
  read.skip_bad = true;  // The search reports each bad query.
  read.dims = read.dtype ? std::max(corpus.dims(), corpus.impl().whole_dims) : 0;
  input.vectors = Corpus::open({input.path}, read);
  return options;
}

std::size_t listed_rows(const QueryRules& rules) {
  return rules.excluded_rows.size() + (rules.only_rows ? rules.only_rows->size() : 0) +
         rules.scored_rows.size();
}

}  // namespace

QueryReader::QueryReader(const QueryOptions& options, Corpus corpus)
    : options_{with_lengths_applied(options, corpus)},
      corpus_{std::move(corpus)},
      name_{options.input.vectors       ? "the queries"
            : options.input.path == "-" ? "stdin"
                                        : options.input.path},
      paths_{options_.input.vectors ? std::vector{options.input.path}
                                    : expand_paths({options.input.path}, options.input.read)},
      fields_{options.input.show} {
  if (options.relative_margin)
    margin_.emplace(corpus_, options.metric, options.bounds, *options.relative_margin);
  if (!options_.input.read.ids_path.empty()) ids_.emplace(options_.input.read.ids_path);
  // If the queries can be read twice, a wrong number of ids is refused before any answer is printed.
  const auto is_file = [](const std::string& path) {
    std::error_code missing;
    return path != "-" && std::filesystem::is_regular_file(path, missing);
  };
  if (ids_ && std::ranges::all_of(paths_, is_file)) ids_->expect_count(count_queries(), name_);
  if (options.input.path != "-") source();
}

std::uint64_t QueryReader::estimated_count() {
  return (RowRange{0, source().estimated_count().value_or(0) * paths_.size()} & options_.numbers).size();
}

std::uint64_t QueryReader::guess_count() {
  constexpr std::size_t kLookaheadQueries = 4096;
  constexpr std::size_t kLookaheadValues = 4 << 20;
  // An input that outlasts the lookahead counts as this much longer.
  constexpr std::uint64_t kUnseenFactor = 16;
  if (source().estimated_count()) return estimated_count();
  const std::size_t lookahead =
      std::min({kLookaheadQueries, kLookaheadValues / std::max(corpus_.dims(), 1U), options_.numbers.end});
  while (pending_.size() < lookahead && read(Wait::kYes)) {
  }
  const std::uint64_t count = pending_.size() < lookahead ? pending_.size() : lookahead * kUnseenFactor;
  return (RowRange{0, count * paths_.size()} & options_.numbers).size();
}

Queries* QueryReader::next(std::size_t limit, Wait wait_for_more) {
  batch_.clear();
  listed_rows_ = 0;
  if (options_.numbers.empty()) return nullptr;
  skip_to(options_.numbers.begin);
  batch_.first = number_;
  limit = std::min<std::uint64_t>(limit, options_.numbers.end - number_);
  const std::size_t most_values = corpus_.has_documents() ? kBatchDocumentValues : SIZE_MAX;
  while (batch_.size() < limit && listed_rows_ < kBatchListedRows && batch_.values.size() < most_values &&
         refill(batch_.size() == 0 ? Wait::kYes : wait_for_more)) {
    take(std::min(limit - batch_.size(), pending_.size() - taken_));
  }
  if (batch_.size() > 0) {
    fields_.expect_all_seen(name_);
    if (margin_) margin_->apply(batch_);
    return &batch_;
  }
  if (number_ == options_.numbers.end) return nullptr;
  if (failure_) std::rethrow_exception(failure_);
  if (ids_) ids_->expect_count(number_, name_);
  return nullptr;
}

QuerySource& QueryReader::source() {
  if (!source_) source_ = open_query_source(paths_[current_], options_, corpus_, pending_, fields_);
  return *source_;
}

std::uint64_t QueryReader::count_queries() const {
  QueryOptions quiet = options_;
  quiet.input.read.warn = {};
  std::uint64_t count = 0;
  for (const std::string& path : paths_) {
    Queries queries;
    QueryFields no_fields{{}};
    const auto source = open_query_source(path, quiet, corpus_, queries, no_fields);
    count += source->stated_count().value_or(0);
    while (!source->stated_count() && source->read(Wait::kYes)) count += std::exchange(queries, {}).size();
  }
  return count;
}

// Adds the next queries of the current file to pending_, and returns whether there were any. An error is
// saved in failure_, and thrown once the queries before it have been returned.
bool QueryReader::read(Wait wait) {
  const std::size_t before = pending_.size();
  try {
    return !failure_ && source().read(wait);
  } catch (const Error&) {
    failure_ = std::current_exception();
    // Drop the query that was being read, which has no values yet.
    if (pending_.size() > before && pending_.entries.back().value_count < corpus_.dims())
      pending_.entries.pop_back();
    return pending_.size() > before;
  }
}

// Returns whether any query is pending. It moves on to the next file only if it may wait, as otherwise it
// cannot tell the end of a file from a pause.
bool QueryReader::refill(Wait wait) {
  if (taken_ < pending_.size()) return true;
  pending_.clear();
  taken_ = 0;
  while (!read(wait)) {
    if (failure_ || wait == Wait::kNo || current_ + 1 == paths_.size()) return false;
    source_.reset();
    ++current_;
  }
  return true;
}

void QueryReader::skip_to(std::uint64_t number) {
  while (number_ < number) {
    if (taken_ == pending_.size()) number_ += source().skip(number - number_);
    if (!refill(Wait::kYes)) return;
    const std::size_t count = std::min<std::uint64_t>(number - number_, pending_.size() - taken_);
    taken_ += count;
    number_ += count;
  }
}

void QueryReader::take(std::size_t count) {
  batch_.take(pending_, taken_, count);
  taken_ += count;
  for (std::size_t i = batch_.size() - count; i < batch_.size(); ++i, ++number_) {
    Query& query = batch_.entries[i];
    query.file = paths_[current_] == "-" ? name_ : paths_[current_];
    if (ids_) {
      const std::string_view id = (*ids_)[number_];
      query.id = id.empty() ? std::nullopt : std::optional<std::string>{id};
    }
    if (options_.exclude_own_id && query.error.empty()) exclude_own_id(i);
    if (!batch_.rules.empty()) {
      QueryRules& rules = batch_.rules[i];
      listed_rows_ += listed_rows(rules);
      if (rules.k > 0U) rules.k = saturating_add(rules.k.value_or(0), options_.skip);
    }
    query.digest = digest_of(i);
  }
}

std::uint64_t QueryReader::digest_of(std::size_t index) const {
  Digest digest;
  const Query& query = batch_.entries[index];
  digest.add_list(std::span{batch_.values}.subspan(query.first_value, query.value_count));
  if (const auto& id = query.id) digest.add_list(*id);
  const QueryRules* rules = batch_.rules.empty() ? nullptr : &batch_.rules[index];
  if (rules != nullptr && (rules->min_score || rules->max_score)) {
    digest.add(rules->min_score.value_or(NAN)).add(rules->max_score.value_or(NAN));
  }
  return digest.value();
}

void QueryReader::exclude_own_id(std::size_t index) {
  if (const std::optional<std::string>& id = batch_.entries[index].id) {
    for (const std::uint64_t row : corpus_.rows_of(*id)) {
      batch_.rules_of(index).excluded_rows.push_back(row);
    }
  } else if (!ids_) {  // A blank line in a file of ids deliberately gives no id.
    batch_.entries[index].error = "query has no id, so there is none to leave out";
    batch_.entries[index].hint = "`exclude_query_id` needs ids; give `query_ids` or `query_id_field`";
    std::ranges::fill(batch_.values_of(index), NAN);
  }
}

}  // namespace hrxdb
