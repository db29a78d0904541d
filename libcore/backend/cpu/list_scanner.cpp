// Scans the lists of an IVF-PQ index on the CPU. One thread takes a query through all its lists, so that the
// query's table stays in that core's cache.
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <vector>

#include "backend/cpu/backend.h"
#include "backend/cpu/plan.h"
#include "backend/cpu/top_keys.h"
#include "backend/list_scanner.h"
#include "base/aligned_buffer.h"
#include "base/thread_pool.h"
#include "kernels/cpu/product_codes.h"

namespace hrxdb::backend::cpu {
namespace {

using kernels::Key;
using kernels::kListGroupRows;

class CpuListScanner final : public ListScanner {
 public:
  CpuListScanner(const InvertedLists& lists, const Plan& plan)
      : lists_{lists},
        dims_{plan.dims},
        isa_{plan.kernels->name},
        kernels_{kernels::cpu::product_kernels(isa_)},
        parallel_{plan.threads} {}

  void search(const ListBatch& batch, HitLists lists) override {
    parallel_.for_each(batch.batch.count, [&](std::size_t query, unsigned thread) {
      ListWorker& worker = workers_[thread];
      worker.table.reserve(std::size_t{lists_.code_bytes} * kernels::kCodewords);
      kernels_.make_table(batch.batch.queries + query * dims_, batch.scales[query].factor,
                          lists_.codebook.data(), dims_, lists_.code_bytes, worker.table.data());
      worker.shortlist.start(batch.depth);
      for (const kernels::Probe& probe : batch.probes_of(query)) {
        if (probe.list != kernels::kNoList) scan(batch.batch, probe, batch.scales[query].weight, worker);
      }

      const std::span keys = worker.shortlist.best();
      lists.counts[query] = keys.size();
      std::ranges::transform(keys, &lists.hits[query * batch.depth],
                             [](Key key) { return Hit{kernels::key_row(key)}; });
    });
  }

  void report(SearchStats& stats) const override { stats.kernel = fmt::format("ivf-pq-{}", isa_); }

 private:
  struct alignas(kCacheLineBytes) ListWorker {
    AlignedBuffer<std::int16_t> table{0};
    TopKeys shortlist;
  };

  void scan(const Batch& batch, const kernels::Probe& probe, float weight, ListWorker& worker) const {
    const RowRange places{lists_.starts[probe.list], lists_.starts[probe.list + 1]};
    float estimates[kListGroupRows];
    for (std::size_t first = places.begin - places.begin % kListGroupRows; first < places.end;
         first += kListGroupRows) {
      const Key worst = worker.shortlist.worst();
      const float floor = worst != 0 ? kernels::key_value(worst) : kernels::kNoFloor;
      std::uint64_t reached =
          kernels_.scan_group(&lists_.codes[first * lists_.code_bytes], &lists_.terms[first],
                              worker.table.data(), lists_.code_bytes, weight, probe.base, floor, estimates);
      for (; reached != 0; reached &= reached - 1) {
        const std::size_t place = first + std::countr_zero(reached);
        if (!places.contains(place)) continue;
        const std::uint32_t row = lists_.rows[place];
        if (batch.rows.contains(row) && !batch.excluded.contains(row)) {
          worker.shortlist.offer(kernels::make_key(estimates[place - first], row));
        }
      }
    }
  }

  InvertedLists lists_;
  std::uint32_t dims_;
  std::string_view isa_;
  const kernels::cpu::ProductKernels& kernels_;
  Parallel parallel_;
  std::vector<ListWorker> workers_{parallel_.size()};
};

}  // namespace

std::unique_ptr<ListScanner> CpuBackend::make_list_scanner(const InvertedLists& lists,
                                                           const IndexedRows& corpus, int /*ordinal*/,
                                                           const DeviceOptions& options) {
  if (lists.code_bytes == 0) return make_flat_scanner(lists, corpus.source, options);
  return std::make_unique<CpuListScanner>(lists, Plan{corpus.source.dims, options});
}

}  // namespace hrxdb::backend::cpu
