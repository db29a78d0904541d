#include "search/lone_search.h"

#include <algorithm>
#include <functional>
#include <span>
#include <utility>

#include "search/sorted_runs.h"

namespace hrxdb {
namespace {

constexpr std::uint64_t bit_of(std::uint64_t row) { return std::uint64_t{1} << (row % 64); }

class LoneSearch {
 public:
  LoneSearch(const Request& request, std::size_t query, Spool& hits)
      : request_{request},
        searcher_{request.searcher()},
        groups_{request.options().groups},
        query_{query},
        wanted_{request.k(query)},
        hits_{hits},
        batch_{request.batch({&query_, 1}, 1)} {
    sieve_.start({}, groups_);
    const QueryRules& own = request.own(query);
    if (!own.only_rows && own.excluded_rows.empty()) return;

    RowSet::Bitmap excluded = excluded_so_far();
    if (own.only_rows) {
      RowSet::Bitmap unlisted(excluded.size(), UINT64_MAX);
      for (const std::uint64_t row : *own.only_rows) unlisted[row / 64] &= ~bit_of(row);
      std::ranges::transform(excluded, unlisted, excluded.begin(), std::bit_or{});
      wanted_ = std::min<std::uint64_t>(wanted_, own.only_rows->size());
    }
    for (const std::uint64_t row : own.excluded_rows) excluded[row / 64] |= bit_of(row);
    batch_.excluded = RowSet{std::move(excluded)};
  }

  void run(std::uint64_t depth) {
    for (;; depth *= kDeepening) {
      depth = std::min(depth, groups_ ? request_.most_hits() : wanted_);
      if (depth > searcher_.limits.depth) break;
      const std::span found = search(request_.rows(), depth);
      if (!std::ranges::all_of(found, [&](const Hit& hit) { return take(hit); })) return;
      if (found.size() < depth || depth == request_.most_hits()) return;
      exclude(found);
    }
    merge_ranges();
  }

 private:
  std::span<const Hit> search(RowRange rows, std::uint64_t depth) {
    batch_.rows = rows;
    batch_.k = depth;
    searcher_.scratch.hits.reserve(depth);
    const std::span room{searcher_.scratch.hits.data(), depth};
    return room.first(searcher_.search(batch_, room).front());
  }

  // Returns whether more hits are wanted.
  bool take(const Hit& hit) {
    if (!sieve_.admits(hit.row)) return true;
    request_.check_ranked(query_, {&hit, 1});
    hits_.write(&hit, sizeof hit);
    return --wanted_ > 0 && request_.error(query_).empty();
  }

  [[nodiscard]] RowSet::Bitmap excluded_so_far() const {
    RowSet::Bitmap words = batch_.excluded.bitmap() ? *batch_.excluded.bitmap() : RowSet::Bitmap{};
    words.resize(kernels::ceil_div<std::uint64_t>(searcher_.corpus.rows(), 64));
    return words;
  }

  // Keeps these rows, and all rows of the groups that have their hit, out of the next pass.
  void exclude(std::span<const Hit> found) {
    RowSet::Bitmap excluded = excluded_so_far();
    for (const Hit& hit : found) excluded[hit.row / 64] |= bit_of(hit.row);
    searcher_.for_each(groups_ ? excluded.size() : 0, 64, [&](std::size_t word, unsigned) {
      const RowRange rows = RowRange{word * 64, word * 64 + 64} & request_.rows();
      for (std::uint64_t row = rows.begin; row < rows.end; ++row) {
        if (sieve_.is_taken((*groups_)[row])) excluded[word] |= bit_of(row);
      }
    });
    batch_.excluded = RowSet{std::move(excluded)};
  }

  // One pass, however long the list: no range has more rows than its own list has room for.
  void merge_ranges() {
    const RowRange rows = request_.rows();
    SortedRuns runs;
    for (std::uint64_t begin = rows.begin; begin < rows.end; begin += searcher_.limits.depth) {
      const RowRange range = RowRange{begin, begin + searcher_.limits.depth} & rows;
      runs.add(search(range, range.size()));
    }
    runs.merge(batch_.metric, searcher_.limits.depth, [&](const Hit& hit) { return take(hit); });
  }

  const Request& request_;
  Searcher::Impl& searcher_;
  const Groups& groups_;
  std::size_t query_;
  std::uint64_t wanted_;
  Spool& hits_;
  backend::Batch batch_;
  Sieve sieve_;
};

}  // namespace

void search_alone(const Request& request, std::size_t query, std::uint64_t depth, Spool& hits) {
  LoneSearch{request, query, hits}.run(depth);
}

}  // namespace hrxdb
