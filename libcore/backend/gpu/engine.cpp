// Queues the kernels of a search, in the order that kernels/gpu/layout.h describes, and waits once.
#include "backend/gpu/engine.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include <utility>

#include "backend/gpu/ballots.h"
#include "backend/gpu/image_choice.h"
#include "backend/gpu/terms_cache.h"
#include "backend/gpu/tile_check.h"
#include "backend/gpu/workspace.h"
#include "base/errors.h"
#include "base/thread_pool.h"

namespace hrxdb::gpu {
namespace {

using backend::Batch;
using backend::HitLists;

// While the corpus is still arriving, it is searched in about this many pieces.
constexpr std::uint32_t kUploadWindows = 16;
// score_all and gather bring back this many values at a time.
constexpr std::size_t kPieceValues = std::size_t{4} << 20;
// The host copies queries and unpacks hits in tasks of about this many bytes.
constexpr std::size_t kTaskBytes = std::size_t{1} << 19;

class Engine final : public backend::Engine {
 public:
  Engine(std::shared_ptr<Resident> resident, const DeviceOptions& options)
      : resident_{std::move(resident)},
        rows_{resident_->rows()},
        tuning_{Tuning::parse(options.schedule)},
        stream_{resident_->ordinal()},
        batch_scan_{best_batch_scan()},
        warn_{options.warn},
        choice_{*resident_, options},
        workspace_{rows_, tuning_, stream_.enter().processors, options.memory_bytes},
        pool_{options.threads} {
    if (tuning_.scan > batch_scan_) {
      throw device_error(
          fmt::format("{}:{} has no {} scan", kBackendName, resident_->ordinal(), name_of(tuning_.scan)));
    }
  }

  void reserve(std::size_t query_count, std::uint64_t k) override {
    static_cast<void>(stream_.enter());
    workspace_.lay_out(query_count, static_cast<std::uint32_t>(k), full(k));
  }

  void search(const Batch& batch, HitLists lists) override {
    for (std::size_t first = 0; first < batch.count;) {
      const ChosenImage chosen = choose_image(batch, first);
      const Search search = begin_pass(batch, first, chosen);
      queue_rounds(batch, search, chosen.survivors,
                   [&](const Search& covered, Round round) { scan(covered, round); });
      collect(search, {lists.hits.subspan(first * batch.k), lists.counts.subspan(first)});
      first += search.query_count;
    }
  }

  void vote(const Batch& batch, const backend::Poll& poll, std::vector<kernels::Votes>& votes) override {
    if ((batch.rows & RowRange{0, rows_.count}).empty()) return;
    BallotBox box;
    for (std::size_t first = 0; first < batch.count;) {
      if (first != 0) stream_.finish();
      Search search = begin_pass(batch, first, choose_image(batch, first));
      if (first == 0) box = ballots_.open(stream_, search.range, poll);
      const std::uint32_t first_tile = search.range.begin / kTileRows;
      const std::uint32_t end_tile = kernels::ceil_div(search.range.end, kTileRows);
      cover(batch, search, resident_->wait_for_tiles(end_tile));
      scan(search, {.first = first_tile, .tiles = end_tile - first_tile});
      cast_votes(stream_.enter(), search, box, static_cast<std::uint32_t>(first));
      first += search.query_count;
    }
    Ballots::count(stream_, box, votes);
  }

  void score_all(const Batch& batch, std::span<float> scores) override {
    for (std::size_t first = 0; first < batch.count;) {
      Search search = begin_pass(batch, first, full(batch.k));
      cover(batch, search, resident_->wait_for_tiles(resident_->tiles()));
      download_in_pieces(scores.subspan(first * rows_.count, std::size_t{search.query_count} * rows_.count),
                         1, [&](std::size_t begin, std::uint32_t count, float* piece) {
                           score_matrix(stream_.enter(), search, begin, count, piece);
                         });
      first += search.query_count;
    }
    rescored_ += batch.count * rows_.count;
  }

  void score_rows(const Batch& batch, backend::RowLists lists, std::span<float> scores) override {
    resident_->wait_for_tiles(resident_->tiles());
    for (std::size_t first = 0; first < batch.count;) {
      const Search search = begin_pass(batch, first, full(1));
      const std::span starts = lists.starts.subspan(first, search.query_count + 1);
      std::uint32_t query = 0;
      download_in_pieces(scores.subspan(starts.front(), starts.back() - starts.front()), 1,
                         [&](std::size_t begin, std::uint32_t count, float* piece) {
                           auto* pairs = pairs_.hold<Pair>(count);
                           for (std::size_t i = 0, at = starts.front() + begin; i < count; ++i, ++at) {
                             while (at >= starts[query + 1]) ++query;
                             pairs[i] = {query, static_cast<std::uint32_t>(lists.rows[at])};
                           }
                           score_pairs(stream_.enter(), search, pairs, count, piece);
                         });
      stream_.finish();
      first += search.query_count;
    }
    rescored_ += lists.rows.size();
  }

  void gather(std::span<const std::uint64_t> rows, std::span<float> values) override {
    resident_->wait_for_tiles(resident_->tiles());
    const Queue queue = stream_.enter();
    download_in_pieces(values.first(rows.size() * rows_.dims), rows_.dims,
                       [&](std::size_t begin, std::uint32_t count, float* piece) {
                         auto* wanted = wanted_rows_.hold<std::uint64_t>(count);
                         stream_.upload(wanted, &rows[begin], count);
                         gather_rows(queue, rows_, wanted, count, piece);
                       });
  }

  [[nodiscard]] backend::Census census() override { return resident_->census(); }
  [[nodiscard]] std::size_t preferred_batch() const override { return kMaxPassQueries; }

  void report(SearchStats& stats) const override {
    resident_->report(stats);
    stats.kernel = fmt::format("{}-{}", name_of(last_scan_), last_bits_);
    stats.rows_rescored = rescored_;
    for (const TermsCache& terms : terms_) stats.bytes["norms"] += terms.bytes();
    stats.bytes["workspace"] = workspace_.bytes() + ballots_.bytes() + piece_.bytes() + wanted_rows_.bytes();
  }

  double time_read_control() override {
    resident_->wait_for_tiles(resident_->tiles());
    const Queue queue = stream_.enter();
    auto* sink = piece_.hold<std::uint32_t>(1);
    return stream_.time(
        [&] { read_control(queue, resident_->full_image(), resident_->tiles(), tuning_.shape, sink); });
  }

  double time_scan(const Batch& batch) override {
    double seconds = 0;
    for (std::size_t first = 0; first < batch.count;) {
      const ChosenImage chosen = choose_image(batch, first);
      const Search search = begin_pass(batch, first, chosen);
      queue_rounds(batch, search, chosen.survivors, [&](const Search& covered, Round round) {
        seconds += stream_.time([&] { scan(covered, round); });
      });
      stream_.finish();
      first += search.query_count;
    }
    return seconds;
  }

  [[nodiscard]] std::vector<std::string> schedules(std::size_t query_count) const override {
    return schedules_to_try(query_count, batch_scan_);
  }

  [[nodiscard]] std::optional<backend::KernelResources> scan_resources() const override {
    if (last_launch_.kernel == nullptr) return std::nullopt;
    hipFuncAttributes attributes{};
    check(hipFuncGetAttributes(&attributes, last_launch_.kernel), "query a kernel");
    return {{static_cast<unsigned>(attributes.numRegs),
             attributes.sharedSizeBytes + last_launch_.shared_bytes, attributes.localSizeBytes}};
  }

 private:
  [[nodiscard]] ChosenImage full(std::uint64_t k) const {
    return {resident_->full_image(), static_cast<double>(k)};
  }

  ChosenImage choose_image(const Batch& batch, std::size_t first) {
    return choice_.choose(std::min<std::size_t>(batch.count - first, kMaxPassQueries), batch.k);
  }

  // Sends as many of the queries from `first` on as the workspace holds. The stream must be idle.
  Search begin_pass(const Batch& batch, std::size_t first, const ChosenImage& chosen) {
    const Queue queue = stream_.enter();
    Search search = workspace_.lay_out(batch.count - first, static_cast<std::uint32_t>(batch.k), chosen);
    const RowRange range = batch.rows & RowRange{0, rows_.count};
    search.metric = batch.metric;
    if (!range.empty())
      search.range = {static_cast<std::uint32_t>(range.begin), static_cast<std::uint32_t>(range.end)};
    if (batch.bounds == nullptr) search.bands = nullptr;

    for_each_query(search, rows_.dims * sizeof(float), [&](std::size_t query) {
      std::copy_n(batch.queries + (first + query) * rows_.dims, rows_.dims,
                  search.queries + query * rows_.dims);
      if (search.bands != nullptr) search.bands[query] = batch.band(first + query);
    });
    prepare_queries(queue, search);
    if (search.image.is_sketch()) {
      search.sketching.axis = resident_->axis();
      encode_queries(queue, search);
    }
    return search;
  }

  void cover(const Batch& batch, Search& search, std::uint32_t tiles) {
    search.row_terms = terms_[search.image.bits / 8].cover(stream_, search, batch.excluded, tiles);
  }

  template <typename ScanRound>
  void queue_rounds(const Batch& batch, Search search, double survivors, ScanRound scan_round) {
    const Queue queue = stream_.enter();
    const std::uint32_t first_tile = search.range.begin / kTileRows;
    const std::uint32_t tiles = kernels::ceil_div(search.range.end, kTileRows);
    const std::uint32_t window = tuning_.chunk_rows != 0 ? kernels::ceil_div(tuning_.chunk_rows, kTileRows)
                                                         : kernels::ceil_div(tiles, kUploadWindows);

    for (std::uint32_t begin = first_tile; begin < tiles;) {
      const std::uint32_t wanted = std::min(begin + window, tiles);
      const std::uint32_t ready = resident_->wait_for_tiles(wanted);
      const std::uint32_t end = tuning_.chunk_rows != 0 ? wanted : std::min(ready, tiles);
      cover(batch, search, end);
      plan_rounds(begin - first_tile, begin, end, workspace_.pace(search, survivors), rounds_);
      for (const Round& round : rounds_) {
        scan_round(search, round);
        pick_candidates(queue, search);
        rescore_candidates(queue, search, false);
        rescan_overflowed(queue, search, round);
        merge_hits(queue, search, end < tiles || &round != &rounds_.back());
      }
      begin = end;
    }
    rescore_candidates(queue, search, true);
    sort_results(queue, search);
  }

  void scan(const Search& search, Round round) {
    const Scan fitting = search.query_count <= kFewQueries ? Scan::kRows : batch_scan_;
    last_bits_ = search.image.bits;
    last_scan_ = last_bits_ == 4 ? Scan::kRows : tuning_.scan != Scan::kAuto ? tuning_.scan : fitting;
    last_scan_ = trusted_scan(last_scan_, last_bits_, resident_->ordinal(), stream_, warn_);
    last_launch_ = scan_function(last_scan_)(stream_.enter(), search, round, tuning_.shape);
  }

  // Waits for the search, and turns its keys into hits.
  void collect(const Search& search, HitLists lists) {
    const std::size_t k = search.k;
    const std::size_t queries = search.query_count;
    const Key* results = search.results;
    stream_.finish();

    // A geometric mean, as one query among many equal rows says nothing of how the others prune.
    double log_survivors = 0;
    for (std::size_t query = 0; query < queries; ++query) {
      const auto header = kernels::bits_as<ListHeader>(results[query * (k + 1)]);
      log_survivors += std::log(static_cast<float>(std::max(header.survivors, 1U)));
      rescored_ += header.rescored;
    }
    if (search.image.is_sketch() && search.bands == nullptr &&
        search.range.end - search.range.begin == rows_.count)
      choice_.observe(search.image.bits, k, std::exp(log_survivors / static_cast<double>(queries)));

    for_each_query(search, k * sizeof(Hit), [&](std::size_t query) {
      const Key* keys = results + query * (k + 1) + 1;
      const Key* end = std::partition_point(keys, keys + k, [](Key key) { return key != 0; });
      lists.counts[query] = end - keys;
      std::transform(keys, end, &lists.hits[query * k], [&](Key key) {
        return Hit{kernels::key_row(key), kernels::oriented(search.metric, kernels::key_value(key))};
      });
    });
  }

  // Calls work(query) for each, on several threads if there are enough bytes to move.
  template <typename Work>
  void for_each_query(const Search& search, std::size_t bytes_each, Work work) {
    const std::size_t count = search.query_count;
    const std::size_t per_task = kernels::ceil_div(kTaskBytes, bytes_each);
    pool_.for_each(kernels::ceil_div(count, per_task), [&](std::size_t task, unsigned) {
      for (std::size_t query = task * per_task; query < std::min(count, (task + 1) * per_task); ++query)
        work(query);
    });
  }

  // Fills `values`, which is made of items of `width` each, with queue_piece(first item, items, device
  // memory).
  template <typename QueuePiece>
  void download_in_pieces(std::span<float> values, std::size_t width, QueuePiece queue_piece) {
    const std::size_t items = values.size() / width;
    for (std::size_t begin = 0; begin < items; begin += kPieceValues / width) {
      const std::size_t count = std::min(kPieceValues / width, items - begin);
      auto* piece = piece_.hold<float>(count * width);
      queue_piece(begin, static_cast<std::uint32_t>(count), piece);
      stream_.download(&values[begin * width], piece, count * width);
      stream_.finish();
    }
  }

  const std::shared_ptr<Resident> resident_;
  const Rows rows_;
  const Tuning tuning_;
  const Stream stream_;
  const Scan batch_scan_;
  const WarningHandler warn_;

  ImageChoice choice_;
  TermsCache terms_[3];  // For 4 bits or packed ones, 8 and 16.
  Workspace workspace_;
  Ballots ballots_;
  DeviceBuffer piece_;
  DeviceBuffer wanted_rows_;
  PinnedBuffer pairs_;
  std::vector<Round> rounds_;
  ThreadPool pool_;

  Scan last_scan_ = Scan::kAuto;
  unsigned last_bits_ = 16;
  Launched last_launch_;
  std::uint64_t rescored_ = 0;
};

}  // namespace

std::unique_ptr<backend::Engine> make_engine(std::shared_ptr<Resident> resident,
                                             const DeviceOptions& options) {
  return std::make_unique<Engine>(std::move(resident), options);
}

}  // namespace hrxdb::gpu
