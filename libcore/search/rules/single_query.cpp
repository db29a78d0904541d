// Implements search_alone(), for a query that cannot share a batch. A list too long for memory is sorted
// externally: each range of rows gives a sorted run, and the runs are merged.
#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "io/spill_buffer.h"
#include "kernels/contract/better.h"
#include "search/rules/deepening.h"

namespace hrxdb {
namespace {

// Sorted lists of hits that wait in a temporary file, and are read back as one sorted list.
class SortedRuns {
 public:
  void add(std::span<const Hit> hits) {
    if (hits.empty()) return;
    runs_.push_back({.offset = spill_.size(), .unread = hits.size()});
    // Write in pieces, because SpillBuffer would copy a whole run into memory before moving it to its file.
    for (std::size_t first = 0; first < hits.size(); first += kWriteHits) {
      spill_.write(&hits[first], std::min(kWriteHits, hits.size() - first) * sizeof(Hit));
    }
  }

  // Calls take(hit), best first, until it returns false. The runs share `buffered_hits` of memory.
  template <typename Take>
  void merge(Metric metric, std::size_t buffered_hits, const Take& take) {
    spill_.finish();
    const std::size_t share = buffered_hits / std::max<std::size_t>(runs_.size(), 1) + 1;
    std::vector<SortedRun*> heap;
    for (SortedRun& run : runs_) {
      refill(run, share);
      heap.push_back(&run);
    }

    const auto worse = [better = kernels::Better{metric}](const SortedRun* a, const SortedRun* b) {
      return better(b->buffer[b->next], a->buffer[a->next]);
    };
    std::ranges::make_heap(heap, worse);
    while (!heap.empty()) {
      std::ranges::pop_heap(heap, worse);
      SortedRun& run = *heap.back();
      if (!take(run.buffer[run.next])) return;
      if (++run.next == run.buffer.size() && run.unread == 0) {
        heap.pop_back();
        continue;
      }
      if (run.next == run.buffer.size()) refill(run, share);
      std::ranges::push_heap(heap, worse);
    }
  }

 private:
  static constexpr std::size_t kWriteHits = 1 << 14;

  struct SortedRun {
    std::uint64_t offset = 0;  // The byte offset of the first unread hit in spill_.
    std::size_t unread = 0;
    std::vector<Hit> buffer;
    std::size_t next = 0;
  };

  void refill(SortedRun& run, std::size_t most) const {
    run.buffer.resize(std::min(run.unread, most));
    spill_.copy(run.offset, run.buffer.size() * sizeof(Hit), run.buffer.data());
    run.offset += run.buffer.size() * sizeof(Hit);
    run.unread -= run.buffer.size();
    run.next = 0;
  }

  SpillBuffer spill_;
  std::vector<SortedRun> runs_;
};

RowSet excluded_for(const Request& request, const QueryRules& own) {
  const std::uint64_t rows = request.searcher().corpus.rows();
  const RowSet unlisted = own.only_rows ? RowSet{*own.only_rows, rows}.complement(rows) : RowSet{};
  return request.options().excluded | RowSet{own.excluded_rows, rows} | unlisted;
}

class SingleQuerySearch {
 public:
  SingleQuerySearch(const Request& request, std::size_t query, SpillBuffer& hits)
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
      filter_.start({}, groups_);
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
    filter_.start({}, groups_);
    return std::ranges::count_if(ranked, [&](const Hit& hit) { return filter_.admits(hit.row); });
  }

  // Returns whether more hits are wanted.
  bool take(const Hit& hit) {
    if (!filter_.admits(hit.row)) return true;
    request_.check_ranked(query_, {&hit, 1});
    hits_.write(&hit, sizeof hit);
    return --wanted_ > 0 && request_.error(query_).empty();
  }

  // Finds a list of any length in one pass. Each range is small enough for the engine to rank all its rows.
  void merge_ranges() {
    const RowRange rows = request_.rows();
    SortedRuns runs;
    for (std::uint64_t begin = rows.begin; begin < rows.end; begin += searcher_.limits.depth) {
      const RowRange range = RowRange{begin, begin + searcher_.limits.depth} & rows;
      runs.add(search(range, range.size()));
    }
    filter_.start({}, groups_);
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
  PostFilter filter_;
};

}  // namespace

void search_alone(const Request& request, std::size_t query, std::uint64_t depth, SpillBuffer& hits) {
  SingleQuerySearch{request, query, hits}.run(depth);
}

}  // namespace hrxdb
