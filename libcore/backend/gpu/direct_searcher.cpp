// Queues a whole search on the caller's stream: the intake, a search of each segment, and their merge.
#include "backend/gpu/direct_searcher.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "backend/gpu/scanner.h"
#include "backend/gpu/terms_cache.h"
#include "backend/out_of_memory.h"
#include "kernels/gpu/direct.h"

namespace hrxdb::gpu {
namespace {

// What a searcher keeps for one segment.
struct Part {
  Part(const backend::DirectSegment& segment, const DeviceOptions& options)
      : resident{std::static_pointer_cast<Resident>(segment.resident)},
        first_row{segment.view.first_row},
        choice{*resident, options, UINT64_MAX} {}

  // Of the corpus's rows, those that are here, numbered from 0.
  [[nodiscard]] RowRange own(RowRange rows) const {
    const RowRange held = rows & RowRange{first_row, first_row + resident->rows().count};
    return held.empty() ? RowRange{0, 0} : RowRange{held.begin - first_row, held.end - first_row};
  }

  std::shared_ptr<Resident> resident;
  std::uint64_t first_row;
  ImageChoice choice;
  TermsCache terms;
  bool terms_exclude = false;
};

class DirectSearcher final : public backend::DirectSearcher {
 public:
  DirectSearcher(std::span<const backend::DirectSegment> segments, std::uint32_t dims, int ordinal,
                 const DeviceOptions& options)
      : dims_{dims}, scanner_{ordinal, options, options.memory_bytes} {
    auto* first_rows = first_rows_.hold<std::uint64_t>(segments.size());
    for (const backend::DirectSegment& segment : segments) {
      stream_.upload(first_rows++, &segment.view.first_row, 1);
      parts_.emplace_back(segment, options);
    }
    stream_.finish();
  }

  void reserve(std::size_t query_count, std::uint32_t k) override {
    stream_.catch_up();
    reserved_count_ = std::max(reserved_count_, query_count);
    reserved_k_ = std::max(reserved_k_, k);
    scanner_.workspace().fix(false);
    start_afresh_on_failure([&] { rehearse_all(reserved_count_, reserved_k_); });
    stream_.finish();
  }

  void search(const GpuMatrix& queries, const GpuSearchOptions& options, const kernels::HitArrays& hits,
              GpuStream stream) override {
    scanner_.workspace().fix(queries.rows <= reserved_count_ && hits.width <= reserved_k_);
    stream_.on(stream, [&] { start_afresh_on_failure([&] { search_all(queries, options, hits); }); });
  }

 private:
  // A buffer that fails to grow is lost, and those that did grow would crowd out a smaller attempt.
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

  void search_all(const GpuMatrix& queries, const GpuSearchOptions& options, const kernels::HitArrays& hits) {
    const Intake intake = take(queries, options, hits.statuses);
    const std::size_t pitch = std::size_t{hits.width} + 1;
    Key* lists = hold_lists(queries.rows, hits.width);
    for (std::size_t i = 0; i < parts_.size(); ++i) {
      search_part(parts_[i], intake, options, hits.width, lists + i * queries.rows * pitch);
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

  Intake take(const GpuMatrix& queries, const GpuSearchOptions& options, GpuStatus* statuses) {
    const Intake intake{queries,
                        options.metric,
                        kernels::band_of(options.metric, options.bounds),
                        values_.hold<float>(queries.rows * dims_),
                        bands_.hold<kernels::Band>(queries.rows),
                        statuses};
    take_queries(stream_.enter(), intake);
    return intake;
  }

  Key* hold_lists(std::size_t query_count, std::uint32_t k) {
    return lists_.hold<Key>(parts_.size() * query_count * (std::size_t{k} + 1));
  }

  // For as many of the queries from `first` to `end` as the workspace holds.
  Search lay_out(const Intake& intake, std::size_t first, std::size_t end, std::uint32_t k,
                 const ChosenImage& image, Key* lists) {
    Search search = scanner_.workspace().lay_out(end - first, k, image);
    search.queries = intake.values + first * dims_;
    search.bands = intake.bands + first;
    search.results = lists + first * (std::size_t{k} + 1);
    return search;
  }

  void search_part(Part& part, const Intake& intake, const GpuSearchOptions& options, std::uint32_t k,
                   Key* lists) {
    // Any kernel may have changed the set since the last search.
    const GpuRowSet* set = options.excluded;
    if (std::exchange(part.terms_exclude, set != nullptr) || set != nullptr) part.terms.forget();
    const Bitmap excluded =
        set != nullptr ? Bitmap{set->words(), kernels::mask_words(set->corpus_rows()), part.first_row}
                       : Bitmap{};

    const std::size_t count = intake.queries.rows;
    for (std::size_t first = 0; first < count;) {
      const ChosenImage image = part.choice.choose(std::min<std::size_t>(count - first, kMaxPassQueries), k);
      Search search = lay_out(intake, first, count, k, image, lists);
      scanner_.start(search, options.metric, part.own(options.rows));
      if (search.end_tile() != 0) {
        part.terms.cover(stream_.enter(), search, excluded, search.end_tile());
        const std::vector<Round>& rounds =
            scanner_.plan(search, image.survivors, search.first_tile(), search.end_tile());
        for (const Round& round : rounds) {
          scanner_.scan(search, round);
          scanner_.rescore(search, round, &round != &rounds.back());
        }
      }
      scanner_.close(search);
      first += search.query_count;
    }
  }

  void rehearse_all(std::size_t query_count, std::uint32_t k) {
    // No score is within these bounds, so a rehearsal has no candidates to spend time on.
    const Metric metric = is_packed() ? Metric::kHamming : Metric::kCosine;
    const Intake intake =
        take({.rows = query_count, .columns = dims_}, {.metric = metric, .bounds = {2, -1}}, nullptr);
    Key* lists = hold_lists(query_count, k);
    for (Part& part : parts_) {
      for (const ChosenImage& image :
           part.choice.settle(std::min<std::size_t>(query_count, kMaxPassQueries), k)) {
        scanner_.check_scans(image.image.bits, std::min<std::size_t>(query_count, kQueryGroup));
        // A tight workspace takes more queries at once for a smaller k, and so may reach other scans.
        ChosenImage shallow = image;
        shallow.survivors = 1;
        const auto rehearse_both = [&](std::size_t count) {
          rehearse(part, image, intake, count, k, lists);
          rehearse(part, shallow, intake, count, 1, lists);
        };
        for (std::size_t count = 1; count < query_count && count <= kQueryGroup; count *= 2)
          rehearse_both(count);
        rehearse_both(query_count);
      }
    }
    load_small_kernels();
  }

  // Searches one tile. That grows the memory, and launches each kernel of such a search: CUDA loads a kernel
  // at its first launch, and may wait for the whole device to do so.
  void rehearse(Part& part, const ChosenImage& image, const Intake& intake, std::size_t count,
                std::uint32_t k, Key* lists) {
    Search search = lay_out(intake, 0, count, k, image, lists);
    scanner_.start(search, intake.metric, {0, kTileRows});
    part.terms.cover(stream_.enter(), search, {}, 1);
    part.terms.forget();
    scanner_.scan(search, {.tiles = 1});
    // A round that seems long enough to need a rescan, though no list has overflowed.
    scanner_.rescore(search, {.tiles = kMaxRows / kTileRows}, false);
    sort_results(stream_.enter(), search);
    scanner_.close(search);
  }

  const std::uint32_t dims_;
  Scanner scanner_;
  Stream& stream_ = scanner_.stream();
  std::vector<Part> parts_;
  DeviceBuffer first_rows_;
  DeviceBuffer values_;
  DeviceBuffer bands_;
  DeviceBuffer lists_;  // For each segment and query, what Search::results has.
  std::size_t reserved_count_ = 0;
  std::uint32_t reserved_k_ = 0;
};

}  // namespace

std::unique_ptr<backend::DirectSearcher> make_direct_searcher(
    std::span<const backend::DirectSegment> segments, std::uint32_t dims, int ordinal,
    const DeviceOptions& options) {
  return std::make_unique<DirectSearcher>(segments, dims, ordinal, options);
}

}  // namespace hrxdb::gpu
