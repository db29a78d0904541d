// Queues a whole search on the caller's stream: importing the queries, searching each segment, and merging.
#include "backend/gpu/backend.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "backend/engine.h"
#include "backend/gpu/scanner.h"
#include "kernels/gpu/stream_api.h"

namespace hrxdb::gpu {
namespace {

// What a searcher keeps for one segment.
struct SegmentSearch {
  SegmentSearch(const backend::StreamSegment& segment, const DeviceOptions& options)
      : resident{std::static_pointer_cast<GpuResident>(segment.resident)},
        first_row{segment.view.first_row},
        choice{*resident, options, UINT64_MAX} {}

  // Of the corpus's rows, those that are here, numbered from 0.
  [[nodiscard]] RowRange own(RowRange rows) const {
    const RowRange held = rows & RowRange{first_row, first_row + resident->rows().count};
    return held.empty() ? RowRange{0, 0} : RowRange{held.begin - first_row, held.end - first_row};
  }

  std::shared_ptr<GpuResident> resident;
  std::uint64_t first_row;
  EncodingChoice choice;
  CoeffsCache coeffs;
  bool coeffs_exclude = false;
};

class GpuStreamSearcher final : public backend::StreamSearcher {
 public:
  GpuStreamSearcher(std::span<const backend::StreamSegment> segments, std::uint32_t dims, int ordinal,
                    const DeviceOptions& options)
      : dims_{dims}, scanner_{ordinal, options, options.memory_bytes} {
    auto* first_rows = first_rows_.hold<std::uint64_t>(segments.size());
    for (const backend::StreamSegment& segment : segments) {
      stream_.upload(first_rows++, &segment.view.first_row, 1);
      parts_.emplace_back(segment, options);
    }
    stream_.finish();
  }

  void reserve(std::size_t query_count, std::uint32_t k) override {
    stream_.catch_up();
    reserved_count_ = std::max(reserved_count_, query_count);
    reserved_k_ = std::max(reserved_k_, k);
    scanner_.workspace().set_fixed_size(false);
    start_afresh_on_failure([&] { warm_up_all(reserved_count_, reserved_k_); });
    stream_.finish();
  }

  void search(const GpuMatrix& queries, const backend::StreamSearch& options, const kernels::HitArrays& hits,
              GpuStream stream) override {
    scanner_.workspace().set_fixed_size(queries.rows <= reserved_count_ && hits.width <= reserved_k_);
    stream_.on(stream, [&] { start_afresh_on_failure([&] { search_all(queries, options, hits); }); });
  }

 private:
  // If memory runs out, frees the buffers. One that fails to grow is lost anyway, and those that did grow
  // would leave no room for a smaller search.
  template <typename Work>
  void start_afresh_on_failure(const Work& work) {
    try {
      work();
    } catch (const backend::OutOfMemory&) {
      reserved_count_ = reserved_k_ = 0;
      stream_.finish();
      for (DeviceBuffer* buffer : {&values_, &bands_, &lists_}) *buffer = {};
      throw;
    }
  }

  void search_all(const GpuMatrix& queries, const backend::StreamSearch& options,
                  const kernels::HitArrays& hits) {
    const QueryImport imported = take(queries, options, hits.statuses);
    const std::size_t pitch = std::size_t{hits.width} + 1;
    Key* lists = hold_lists(queries.rows, hits.width);
    for (std::size_t i = 0; i < parts_.size(); ++i) {
      search_part(parts_[i], imported, options, hits.width, lists + i * queries.rows * pitch);
    }
    publish_hits(stream_.enter(),
                 {.keys = parts_.empty() ? nullptr : lists + 1,  // Past the first list's header.
                  .segments = static_cast<std::uint32_t>(parts_.size()),
                  .pitch = pitch,
                  .first_rows = first_rows_.hold<std::uint64_t>(0),
                  .metric = options.metric,
                  .of_a_search = true},
                 hits);
  }

  [[nodiscard]] bool is_packed() const {
    return !parts_.empty() && parts_.front().resident->rows().packed != nullptr;
  }

  QueryImport take(const GpuMatrix& queries, const backend::StreamSearch& options, GpuStatus* statuses) {
    const QueryImport imported{queries,
                               options.metric,
                               kernels::band_of(options.metric, options.bounds),
                               values_.hold<float>(queries.rows * dims_),
                               bands_.hold<kernels::ScoreBand>(queries.rows),
                               statuses};
    import_queries(stream_.enter(), imported);
    return imported;
  }

  Key* hold_lists(std::size_t query_count, std::uint32_t k) {
    return lists_.hold<Key>(parts_.size() * query_count * (std::size_t{k} + 1));
  }

  // For as many of the queries from `first` to `end` as the workspace holds.
  Search lay_out(const QueryImport& imported, std::size_t first, std::size_t end, std::uint32_t k,
                 const ChosenEncoding& chosen, Key* lists) {
    Search search = scanner_.workspace().lay_out(end - first, k, chosen);
    search.queries = imported.values + first * dims_;
    search.bands = imported.bands + first;
    search.results = lists + first * (std::size_t{k} + 1);
    return search;
  }

  void search_part(SegmentSearch& part, const QueryImport& imported, const backend::StreamSearch& options,
                   std::uint32_t k, Key* lists) {
    // Any kernel may have changed the set since the last search.
    const bool excludes = options.excluded != nullptr;
    if (std::exchange(part.coeffs_exclude, excludes) || excludes) part.coeffs.forget();
    const Bitmap excluded{options.excluded, options.excluded_words, part.first_row};

    const std::size_t count = imported.queries.rows;
    for (std::size_t first = 0; first < count;) {
      const ChosenEncoding chosen =
          part.choice.choose(std::min<std::size_t>(count - first, kMaxPassQueries), k);
      Search search = lay_out(imported, first, count, k, chosen, lists);
      scanner_.start(search, options.metric, part.own(options.rows));
      if (search.end_tile() != 0) {
        part.coeffs.cover(stream_.enter(), search, excluded, search.end_tile());
        scanner_.run_rounds(search, chosen.survivors, search.first_tile(), search.end_tile());
      }
      scanner_.close(search);
      first += search.query_count;
    }
  }

  void warm_up_all(std::size_t query_count, std::uint32_t k) {
    // No score is within these bounds, so the warm-up has no candidates to spend time on.
    const Metric metric = is_packed() ? Metric::kHamming : Metric::kCosine;
    const QueryImport imported =
        take({.rows = query_count, .columns = dims_}, {.metric = metric, .bounds = {2, -1}}, nullptr);
    Key* lists = hold_lists(query_count, k);
    for (SegmentSearch& part : parts_) {
      for (const ChosenEncoding& chosen :
           part.choice.build_and_freeze(std::min<std::size_t>(query_count, kMaxPassQueries), k)) {
        scanner_.check_scans(chosen.encoded.encoding, std::min<std::size_t>(query_count, kQueryGroup));
        // A tight workspace takes more queries at once for a smaller k, and so may reach other scans.
        ChosenEncoding shallow = chosen;
        shallow.survivors = 1;
        const auto warm_up_both = [&](std::size_t count) {
          warm_up(part, chosen, imported, count, k, lists);
          warm_up(part, shallow, imported, count, 1, lists);
        };
        for (std::size_t count = 1; count < query_count && count <= kQueryGroup; count *= 2)
          warm_up_both(count);
        warm_up_both(query_count);
      }
    }
    load_small_kernels();
  }

  // Searches one tile. That grows the memory, and launches each kernel of such a search: CUDA loads a kernel
  // at its first launch, and may wait for the whole device to do so.
  void warm_up(SegmentSearch& part, const ChosenEncoding& chosen, const QueryImport& imported,
               std::size_t count, std::uint32_t k, Key* lists) {
    Search search = lay_out(imported, 0, count, k, chosen, lists);
    scanner_.start(search, imported.metric, {0, kTileRows});
    part.coeffs.cover(stream_.enter(), search, {}, 1);
    part.coeffs.forget();
    scanner_.scan(search, {.tiles = 1}, {});
    // Claim a round so long that the rescan kernel is launched too. It does nothing, as no list has
    // overflowed.
    scanner_.end_round(search, {.tiles = kMaxRows / kTileRows}, Next::kNothing);
    sort_results(stream_.enter(), search);
    scanner_.close(search);
  }

  const std::uint32_t dims_;
  Scanner scanner_;
  Stream& stream_ = scanner_.stream();
  std::vector<SegmentSearch> parts_;
  DeviceBuffer first_rows_;
  DeviceBuffer values_;
  DeviceBuffer bands_;
  DeviceBuffer lists_;  // For each segment and query, what Search::results has.
  std::size_t reserved_count_ = 0;
  std::uint32_t reserved_k_ = 0;
};

}  // namespace

std::unique_ptr<backend::StreamSearcher> make_stream_searcher(
    std::span<const backend::StreamSegment> segments, std::uint32_t dims, int ordinal,
    const DeviceOptions& options) {
  return std::make_unique<GpuStreamSearcher>(segments, dims, ordinal, options);
}

}  // namespace hrxdb::gpu
