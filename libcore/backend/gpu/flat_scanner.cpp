// Searches a flat IVF index on a GPU, which holds the rows or, failing that, only their 8-bit sketch.
#include <algorithm>
#include <functional>
#include <utility>

#include "backend/gpu/backend.h"
#include "backend/gpu/index_budget.h"
#include "backend/gpu/list_rounds.h"
#include "backend/gpu/list_router.h"
#include "backend/sub_batch.h"

namespace hrxdb::gpu {
namespace {

using backend::Batch;
using backend::HitLists;

// This only sets the room for candidates. A search that needs more is made again, and far more slowly.
constexpr std::uint64_t kSurvivorsPerHit = 2;

// Matrix cores cannot scan a 4-bit sketch.
DeviceOptions for_cells(DeviceOptions options) {
  if (options.sketch == Sketch::k4Bits) options.sketch = Sketch::k8Bits;
  return options;
}

class GpuFlatScanner final : public backend::ListScanner {
 public:
  GpuFlatScanner(const backend::InvertedLists& lists, const backend::IndexedRows& corpus, int ordinal,
                 const DeviceOptions& options)
      : shape_{rows_shape(corpus.source)},
        budget_{lists, corpus, corpus.source.rows * sketch_row_bytes(shape_, Encoding::kSketch8), ordinal,
                options},
        workspace_bytes_{
            std::clamp(budget_.bytes / 16, least_workspace_bytes(shape_.dims), kAmpleWorkspaceBytes)},
        scanner_{ordinal, options, workspace_bytes_},
        router_{lists.centroids, shape_.dims, scanner_, ordinal, options, workspace_bytes_},
        rounds_{lists, scanner_} {
    if (budget_.holds_rows) {
      loaded_ = corpus.load();
      resident_ = &values_of(*loaded_, options);
      choice_.emplace(*resident_, for_cells(options), budget_.spare_bytes);
    } else {
      backend::RowStats known_to_the_index;
      sketch_ = sketch_in_windows(corpus.source, Encoding::kSketch8, scanner_.stream(), ordinal, options,
                                  workspace_bytes_, known_to_the_index);
    }
  }

  [[nodiscard]] std::shared_ptr<backend::Resident> rows() const override { return loaded_; }
  [[nodiscard]] bool chooses_lists() const override { return true; }

  void search(const backend::ListBatch& batch, HitLists lists) override {
    probes_ = static_cast<std::uint32_t>(batch.probes_each);
    if (resident_ != nullptr) resident_->wait_for_tiles(resident_->tiles());
    search_all(batch.is_rough ? Pace::kRough : Pace::kUsual, batch.batch, lists);
  }

  void report(SearchStats& stats) const override {
    scanner_.report(stats);
    stats.kernel = "ivf-flat";
    stats.bytes["index"] = rounds_.index_bytes() + router_.index_bytes();
    stats.bytes["workspace"] += rounds_.workspace_bytes() + router_.workspace_bytes();
    if (sketch_) stats.bytes["sketch"] += sketch_->bytes();
    stats.rows_rescored += rescored_;
  }

 private:
  ChosenEncoding choose_encoding(Pace pace, const Batch& pass) {
    ChosenEncoding chosen{shape_};
    if (sketch_) {
      chosen.encoded = sketch_->encoded();
      chosen.basis = sketch_->basis();
    } else {
      choice_->probe_share(static_cast<double>(probes_) / rounds_.lists());
      chosen = pace == Pace::kUsual ? choice_->choose_any(pass) : choice_->choose(pass.count, pass.k);
    }
    chosen.survivors = static_cast<double>(kSurvivorsPerHit * pass.k);
    return chosen;
  }

  void search_all(Pace pace, const Batch& batch, HitLists lists) {
    const std::size_t most =
        std::min<std::size_t>(ListRounds::most_queries(workspace_bytes_, probes_), kMaxPassQueries);
    for (std::size_t first = 0; first < batch.count;) {
      const Batch pass = batch.part(first, std::min(most, batch.count - first), shape_.dims);
      first += search_pass(pace, pass, lists.from(first, batch.k));
    }
  }

  // Searches as many of the first queries as the workspace holds, and returns their number.
  std::size_t search_pass(Pace pace, const Batch& pass, HitLists lists) {
    const ChosenEncoding chosen = choose_encoding(pace, pass);
    Search search = scanner_.begin_pass(pass, 0, chosen);
    scanner_.cover(pass.excluded, search, kernels::ceil_div(shape_.count, kTileRows));
    rounds_.queue(search, router_.route(search, probes_), pace);
    if (pace == Pace::kRough && resident_ != nullptr) {
      scanner_.sort(search);
    } else {
      search.abandons_overflows = pace != Pace::kCareful;
      scanner_.close(search);
    }
    scanner_.collect(search, sketch_ ? Metric::kInnerProduct : pass.metric, lists);

    const std::uint64_t rescored_before = rescored_;
    const std::vector<std::size_t> abandoned = abandoned_queries(search, rescored_);
    if (chosen.head) {
      choice_->observe_head(*chosen.head, pass.part(0, search.query_count, shape_.dims),
                            rescored_ - rescored_before, abandoned.size());
    }
    search_again(pass, abandoned, shape_.dims, lists,
                 std::bind_front(&GpuFlatScanner::search_all, this, Pace::kCareful));
    return search.query_count;
  }

  const Rows shape_;
  const IndexBudget budget_;
  const std::uint64_t workspace_bytes_;  // For each of the search and the routing.
  HostScanner scanner_;
  ListRouter router_;
  ListRounds rounds_;

  // There are either these three, or the sketch.
  std::shared_ptr<backend::Resident> loaded_;
  GpuResident* resident_ = nullptr;
  std::optional<EncodingChoice> choice_;
  std::optional<DeviceSketch> sketch_;

  std::uint32_t probes_ = 0;  // For each query of the current batch.
  std::uint64_t rescored_ = 0;
};

}  // namespace

std::unique_ptr<backend::ListScanner> make_flat_scanner(const backend::InvertedLists& lists,
                                                        const backend::IndexedRows& corpus, int ordinal,
                                                        const DeviceOptions& options) {
  return std::make_unique<GpuFlatScanner>(lists, corpus, ordinal, options);
}

}  // namespace hrxdb::gpu
