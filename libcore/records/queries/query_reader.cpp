#include "records/queries/query_reader.h"

#include <algorithm>
#include <cmath>
#include <exception>
#include <filesystem>
#include <utility>

#include "base/digest.h"
#include "base/errors.h"
#include "formats/id_file.h"
#include "formats/input_paths.h"
#include "records/queries/query_source.h"

namespace hrxdb {
namespace {

// A batch ends once the rules of its queries list this many rows.
constexpr std::size_t kBatchListedRows = 2 << 20;

std::size_t listed_rows(const QueryRules& rules) {
  return rules.excluded_rows.size() + (rules.only_rows ? rules.only_rows->size() : 0) +
         rules.scored_rows.size();
}

}  // namespace

class QueryReader::Impl {
 public:
  Impl(const QueryOptions& options, Corpus corpus)
      : options_{options},
        corpus_{std::move(corpus)},
        name_{options.path == "-" ? "stdin" : options.path},
        paths_{expand_paths({options.path}, options.read)} {
    if (!options_.read.ids_path.empty()) ids_.emplace(options_.read.ids_path);
    // Where the queries can be read twice, wrong ids are refused before any is printed.
    const auto is_file = [](const std::string& path) {
      std::error_code missing;
      return path != "-" && std::filesystem::is_regular_file(path, missing);
    };
    if (ids_ && std::ranges::all_of(paths_, is_file)) ids_->expect_count(count_queries(), name_);
    if (options.path != "-") source();
  }

  std::optional<std::uint64_t> estimated_count() {
    const auto count = source().estimated_count();
    if (!count) return std::nullopt;
    return (RowRange{0, *count * paths_.size()} & options_.numbers).size();
  }

  Queries* next(std::size_t limit, Wait wait_for_more) {
    batch_.clear();
    listed_rows_ = 0;
    if (options_.numbers.empty()) return nullptr;
    skip_to(options_.numbers.begin);
    batch_.first = number_;
    limit = std::min<std::uint64_t>(limit, options_.numbers.end - number_);
    while (batch_.size() < limit && listed_rows_ < kBatchListedRows &&
           refill(batch_.size() == 0 ? Wait::kYes : wait_for_more)) {
      take(std::min(limit - batch_.size(), pending_.size() - taken_));
    }
    if (batch_.size() > 0) return &batch_;
    if (number_ == options_.numbers.end) return nullptr;
    if (failure_) std::rethrow_exception(failure_);
    if (ids_) ids_->expect_count(number_, name_);
    return nullptr;
  }

 private:
  QuerySource& source() {
    if (!source_) source_ = open_query_source(paths_[current_], options_, corpus_, pending_);
    return *source_;
  }

  [[nodiscard]] std::uint64_t count_queries() const {
    QueryOptions quiet = options_;
    quiet.read.warn = {};
    std::uint64_t count = 0;
    for (const std::string& path : paths_) {
      Queries queries;
      const auto source = open_query_source(path, quiet, corpus_, queries);
      count += source->stated_count().value_or(0);
      while (!source->stated_count() && source->read(Wait::kYes)) count += std::exchange(queries, {}).size();
    }
    return count;
  }

  // Goes on to a directory's next file only when it may wait, as only then is an end certain.
  bool read(Wait wait) {
    while (!source().read(wait)) {
      if (wait == Wait::kNo || current_ + 1 == paths_.size()) return false;
      source_.reset();
      ++current_;
    }
    return true;
  }

  // Returns whether any query is pending.
  bool refill(Wait wait) {
    if (taken_ < pending_.size()) return true;
    pending_.clear();
    taken_ = 0;
    try {
      return !failure_ && read(wait);
    } catch (const Error&) {
      failure_ = std::current_exception();
      // The query that was being read has no values yet.
      if (pending_.size() * corpus_.dims() > pending_.values.size()) pending_.entries.pop_back();
      return pending_.size() > 0;
    }
  }

  void skip_to(std::uint64_t number) {
    while (number_ < number) {
      if (taken_ == pending_.size()) number_ += source().skip(number - number_);
      if (!refill(Wait::kYes)) return;
      const std::size_t count = std::min<std::uint64_t>(number - number_, pending_.size() - taken_);
      taken_ += count;
      number_ += count;
    }
  }

  void take(std::size_t count) {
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
      if (!batch_.rules.empty()) listed_rows_ += listed_rows(batch_.rules[i]);
      query.digest = digest_of(i);
    }
  }

  [[nodiscard]] std::uint64_t digest_of(std::size_t index) const {
    Digest digest;
    digest.add_list(std::span{batch_.values}.subspan(index * corpus_.dims(), corpus_.dims()));
    if (const auto& id = batch_.entries[index].id) digest.add_list(*id);
    const QueryRules* rules = batch_.rules.empty() ? nullptr : &batch_.rules[index];
    if (rules != nullptr && (rules->min_score || rules->max_score)) {
      digest.add(rules->min_score.value_or(NAN)).add(rules->max_score.value_or(NAN));
    }
    return digest.value();
  }

  void exclude_own_id(std::size_t index) {
    if (const std::optional<std::string>& id = batch_.entries[index].id) {
      for (const std::uint64_t row : corpus_.rows_of(*id)) {
        batch_.rules_of(index).excluded_rows.push_back(row);
      }
    } else if (!ids_) {  // In a file of ids, a blank line says that there is none.
      batch_.entries[index].error = "query has no id, so there is none to leave out";
      batch_.entries[index].hint = "`exclude_query_id` needs ids; give `query_ids` or `query_id_field`";
      std::ranges::fill(std::span{batch_.values}.subspan(index * corpus_.dims(), corpus_.dims()), NAN);
    }
  }

  QueryOptions options_;
  Corpus corpus_;
  std::string name_;
  std::vector<std::string> paths_;
  std::size_t current_ = 0;
  std::optional<IdFile> ids_;
  Queries pending_;  // A record or a chunk may hold more queries than a batch takes.
  std::size_t taken_ = 0;
  std::unique_ptr<QuerySource> source_;
  std::exception_ptr failure_;
  Queries batch_;
  std::uint64_t number_ = 0;  // Of the next query to be taken.
  std::size_t listed_rows_ = 0;
};

QueryReader::QueryReader(const QueryOptions& options, const Corpus& corpus)
    : impl_{std::make_unique<Impl>(options, corpus)} {}

QueryReader::~QueryReader() = default;

Queries* QueryReader::next_arrived(std::size_t limit) { return impl_->next(limit, Wait::kNo); }

Queries* QueryReader::next_batch(std::size_t limit) { return impl_->next(limit, Wait::kYes); }

std::optional<std::uint64_t> QueryReader::estimated_count() { return impl_->estimated_count(); }

}  // namespace hrxdb
