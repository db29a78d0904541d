// Searches a flat IVF index on a GPU, which holds the rows or, failing that, only their 8-bit sketch.
#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "backend/gpu/backend.h"
#include "backend/gpu/list_rounds.h"
#include "backend/gpu/list_router.h"
#include "backend/sub_batch.h"

namespace hrxdb::gpu {
namespace {

using backend::Batch;
using backend::HitLists;

// This only sets the room for candidates. A search that needs more is made again, and far more slowly.
constexpr std::uint64_t kSurvivorsPerHit = 2;

// How a flat index uses the device's memory. A quarter of the budget is for workspaces.
struct FlatBudget {
  FlatBudget(const backend::InvertedLists& lists, const backend::IndexedRows& corpus, int ordinal,
             const DeviceOptions& options) {
    check(hipSetDevice(ordinal), "select the device");
    const backend::Source& source = corpus.source;
    const bool is_given = options.memory_bytes != 0;
    const std::uint64_t rows_bytes = source.rows * RowBytes{source, Encoding::kValues}.total();
    const std::uint64_t bytes =
        is_given ? options.memory_bytes : free_device_bytes() + (corpus.is_loaded ? rows_bytes : 0);
    const std::uint64_t with_rows = lists.rows.size_bytes() + rows_bytes;
    const std::uint64_t with_sketch =
        lists.rows.size_bytes() + source.rows * sketch_row_bytes(rows_shape(source), Encoding::kSketch8);

    holds_rows = with_rows / 3 * 4 <= bytes || (corpus.is_loaded && !is_given);
    if (!holds_rows) {
      backend::expect_room(fmt::format("{}:{}", kBackendName, ordinal), "the index",
                           std::min(with_rows, with_sketch) / 3 * 4, bytes, is_given);
    }
    expect_row_count(source.rows);
    workspace_bytes = std::clamp(bytes / 16, least_workspace_bytes(source.dims), kAmpleWorkspaceBytes);
    sketch_bytes = bytes / 4 * 3 - std::min(with_rows, bytes / 4 * 3);
  }

  bool holds_rows;
  std::uint64_t workspace_bytes;  // For each of the search and the routing.
  std::uint64_t sketch_bytes;     // Beside the rows.
};

// Matrix cores cannot scan a 4-bit sketch.
DeviceOptions for_cells(DeviceOptions options) {
  if (options.sketch == Sketch::k4Bits) options.sketch = Sketch::k8Bits;
  return options;
}

class GpuFlatScanner final : public backend::ListScanner {
 public:
  GpuFlatScanner(const backend::InvertedLists& lists, const backend::IndexedRows& corpus, int ordinal,
                 const DeviceOptions& options)
      : budget_{lists, corpus, ordinal, options},
        shape_{rows_shape(corpus.source)},
        scanner_{ordinal, options, budget_.workspace_bytes},
        router_{lists.centroids, shape_.dims, scanner_, ordinal, options, budget_.workspace_bytes},
        rounds_{lists, scanner_} {
    if (budget_.holds_rows) {
      loaded_ = corpus.load();
      resident_ = &values_of(*loaded_, options);
      choice_.emplace(*resident_, for_cells(options), budget_.sketch_bytes);
    } else {
      backend::RowStats known_to_the_index;
      sketch_ = sketch_in_windows(corpus.source, Encoding::kSketch8, scanner_.stream(), ordinal, options,
                                  budget_.workspace_bytes, known_to_the_index);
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
        std::min<std::size_t>(ListRounds::most_queries(budget_.workspace_bytes, probes_), kMaxPassQueries);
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

  const FlatBudget budget_;
  const Rows shape_;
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
