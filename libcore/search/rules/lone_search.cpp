#include "search/rules/lone_search.h"

#include <algorithm>
#include <span>
#include <utility>

#include "search/rules/sorted_runs.h"

namespace hrxdb {
namespace {

RowSet excluded_for(const Request& request, const QueryRules& own) {
  const std::uint64_t rows = request.searcher().corpus.rows();
  const RowSet unlisted = own.only_rows ? RowSet{*own.only_rows, rows}.complement(rows) : RowSet{};
  return request.options().excluded | RowSet{own.excluded_rows, rows} | unlisted;
}

class LoneSearch {
 public:
  LoneSearch(const Request& request, std::size_t query, SpillBuffer& hits)
      : request_{request},
        searcher_{request.searcher()},
        groups_{request.options().groups},
        query_{query},
        most_hits_{std::min(request.most_hits(),
                            request.own(query).only_rows ? request.allowed_rows(query).size() : kAllRows)},
        wanted_{std::min(request.k(query), most_hits_)},
        hits_{hits},
        batch_{request.batch({&query_, 1}, 1)} {
    batch_.excluded = excluded_for(request, request.own(query));
  }

  void run(std::uint64_t depth) {
    for (;; depth *= kDeepening) {
      depth = std::min(depth, groups_ ? most_hits_ : wanted_);
      if (depth > searcher_.limits.depth) break;
      const std::span ranked = search(request_.rows(), depth);
      if (ranked.size() == depth && depth < most_hits_ && count_hits(ranked) < wanted_) continue;
      sieve_.start({}, groups_);
      for (const Hit& hit : ranked) {
        if (!take(hit)) break;
      }
      return;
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

  std::uint64_t count_hits(std::span<const Hit> ranked) {
    sieve_.start({}, groups_);
    return std::ranges::count_if(ranked, [&](const Hit& hit) { return sieve_.admits(hit.row); });
  }

  // Returns whether more hits are wanted.
  bool take(const Hit& hit) {
    if (!sieve_.admits(hit.row)) return true;
    request_.check_ranked(query_, {&hit, 1});
    hits_.write(&hit, sizeof hit);
    return --wanted_ > 0 && request_.error(query_).empty();
  }

  // One pass, however long the list: no range has more rows than its own list has room for.
  void merge_ranges() {
    const RowRange rows = request_.rows();
    SortedRuns runs;
    for (std::uint64_t begin = rows.begin; begin < rows.end; begin += searcher_.limits.depth) {
      const RowRange range = RowRange{begin, begin + searcher_.limits.depth} & rows;
      runs.add(search(range, range.size()));
    }
    sieve_.start({}, groups_);
    runs.merge(batch_.metric, searcher_.limits.depth, [&](const Hit& hit) { return take(hit); });
  }

  const Request& request_;
  Searcher::Impl& searcher_;
  const Groups& groups_;
  std::size_t query_;
  std::uint64_t most_hits_;
  std::uint64_t wanted_;
  SpillBuffer& hits_;
  backend::Batch batch_;
  Sieve sieve_;
};

}  // namespace

void search_alone(const Request& request, std::size_t query, std::uint64_t depth, SpillBuffer& hits) {
  LoneSearch{request, query, hits}.run(depth);
}

}  // namespace hrxdb
