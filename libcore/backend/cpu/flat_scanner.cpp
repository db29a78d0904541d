// Scans the lists of a flat IVF index on the CPU, as cells.
#include <algorithm>
#include <vector>

#include "backend/assigner.h"
#include "backend/cpu/backend.h"
#include "backend/cpu/cell_scanner.h"
#include "backend/list_scanner.h"
#include "base/axis.h"

namespace hrxdb::backend::cpu {
namespace {

class CpuFlatScanner final : public ListScanner {
 public:
  CpuFlatScanner(const InvertedLists& lists, Source corpus, const DeviceOptions& options)
      : corpus_{std::move(corpus)},
        starts_{lists.starts},
        parallel_{options.threads},
        axis_{find_axis(source_of(lists.centroids, corpus_.dims).segments, corpus_.dims)},
        cells_{corpus_,
               lists.starts,
               lists.rows,
               {.encoding = Encoding::kSketch8,
                .dims = corpus_.dims,
                .axis = options.sketch != Sketch::kNone ? axis_.data() : nullptr},
               options} {}

  [[nodiscard]] bool has_values() const override { return true; }

  void search(const ListBatch& batch, HitLists lists) override {
    constexpr std::size_t kTaskQueries = 64;
    batch.batch.for_each_part(cells_.pass_queries(), corpus_.dims, [&](const Batch& part, std::size_t first) {
      const Pass pass = cells_.begin_pass(part);
      cells_.selection().start(pass, lists.from(first, part.k));
      // The nearest list has the most hits, so it goes first and gives the others a good floor.
      for (const Slice ranks : {Slice{0, 1}, Slice{1, batch.probes_each}}) {
        visits_.clear();
        for (std::uint32_t query = 0; query < part.count; ++query) {
          for (const kernels::Probe& probe :
               batch.probes_of(first + query).subspan(ranks.begin, ranks.size())) {
            if (probe.list != kernels::kNoList && starts_[probe.list] < starts_[probe.list + 1])
              visits_.push_back({probe.list, query});
          }
        }
        cells_.scan(pass, visits_);
      }
      cells_.selection().finish(parallel_, part.count, kTaskQueries);
    });
  }

  void report(SearchStats& stats) const override {
    stats.kernel = "ivf-flat";
    cells_.report(stats);
  }

 private:
  const Source corpus_;
  const std::span<const std::uint32_t> starts_;
  Parallel parallel_;
  const std::vector<float> axis_;
  CellScanner cells_;
  std::vector<Visit> visits_;
};

}  // namespace

std::unique_ptr<ListScanner> make_flat_scanner(const InvertedLists& lists, const Source& corpus,
                                               const DeviceOptions& options) {
  return std::make_unique<CpuFlatScanner>(lists, corpus, options);
}

}  // namespace hrxdb::backend::cpu
