// Lists of hits, each in order, that wait in a temporary file and are read back as one list.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "io/spill_buffer.h"
#include "kernels/contract/better.h"

namespace hrxdb {

class SortedRuns {
 public:
  void add(std::span<const Hit> hits) {
    if (hits.empty()) return;
    runs_.push_back({.offset = spill_.size(), .unread = hits.size()});
    // A spill would copy a whole run before it spilled.
    for (std::size_t first = 0; first < hits.size(); first += kWriteHits) {
      spill_.write(&hits[first], std::min(kWriteHits, hits.size() - first) * sizeof(Hit));
    }
  }

  // Calls take(hit), best first, until it returns false. The runs share `buffered_hits` of memory.
  template <typename Take>
  void merge(Metric metric, std::size_t buffered_hits, const Take& take) {
    spill_.finish();
    const std::size_t share = buffered_hits / std::max<std::size_t>(runs_.size(), 1) + 1;
    std::vector<Run*> heap;
    for (Run& run : runs_) {
      refill(run, share);
      heap.push_back(&run);
    }

    const auto worse = [better = kernels::Better{metric}](const Run* a, const Run* b) {
      return better(b->buffer[b->next], a->buffer[a->next]);
    };
    std::ranges::make_heap(heap, worse);
    while (!heap.empty()) {
      std::ranges::pop_heap(heap, worse);
      Run& run = *heap.back();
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

  struct Run {
    std::uint64_t offset = 0;  // In the spill, of the first of the unread hits.
    std::size_t unread = 0;
    std::vector<Hit> buffer;
    std::size_t next = 0;
  };

  void refill(Run& run, std::size_t most) const {
    run.buffer.resize(std::min(run.unread, most));
    spill_.copy(run.offset, run.buffer.size() * sizeof(Hit), run.buffer.data());
    run.offset += run.buffer.size() * sizeof(Hit);
    run.unread -= run.buffer.size();
    run.next = 0;
  }

  SpillBuffer spill_;
  std::vector<Run> runs_;
};

}  // namespace hrxdb
