// Searches the triangle of pairs, and saves the lists for a job that resumes.
#include "jobs/graph/pair_once.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <deque>
#include <functional>
#include <mutex>

#include "backend/segments.h"
#include "base/allowance.h"
#include "base/digest.h"
#include "base/memory.h"
#include "base/schedule.h"
#include "jobs/graph/guesses.h"
#include "jobs/graph/later_rows.h"
#include "jobs/resume/journal_folder.h"
#include "search/engines/engines.h"
#include "search/placement.h"
#include "search/searcher_impl.h"

namespace hrxdb::jobs {
namespace {

using kernels::Key;

// Below so many rows for each hit of a list, too little of the time goes to the scan.
constexpr std::uint64_t kLeastRowsPerHitOnCpu = 4'000;
constexpr std::uint64_t kLeastRowsPerHitOnGpu = 50'000;

// With fewer, guessing from cells costs a GPU more than it saves. Its cost grows with the rows, and the
// saving with their square.
constexpr std::uint64_t kLeastRowsPerHitForGpuCells = 200'000;

// Between two chances to save the lists, each searcher takes about this many batches.
constexpr std::size_t kSharedBatches = 12;

KnownLists empty_lists(std::uint64_t rows, std::uint64_t k) {
  const std::shared_ptr<std::byte> memory = allocate_pages(rows * k * sizeof(Key));
  if (!memory) throw std::bad_alloc{};
  return {k, memory, {reinterpret_cast<Key*>(memory.get()), rows * k}};
}

// Puts each pair in the lists of both its rows.
class Triangle {
 public:
  // Two engines may take batches in turn, so that one has the device while the other works on the host.
  Triangle(Job& job, const SearchOptions& options, const Guesses& guesses,
           std::span<backend::Engine* const> engines, bool is_reordered)
      : job_{job}, guesses_{guesses}, lists_{empty_lists(job.corpus.rows(), options.k)} {
    for (backend::Engine* engine : engines)
      searchers_.emplace_back(job, options, guesses, *engine, is_reordered);
  }

  // Returns nothing if some row's pairs cannot be listed, since the later rows would then lack them.
  std::optional<KnownLists> run() {
    Journal* const journal = job_.checkpoint.journal();
    const std::uint64_t key =
        journal != nullptr ? Digest{}.add_list(guesses_.rows).add_list(guesses_.scores).value() : 0;
    std::size_t done = journal != nullptr ? restore(journal->find(key)) : 0;
    const std::size_t count = guesses_.rows.size();
    job_.add_stats({.queries = count - done});
    job_.control.begin({"scoring pairs", "rows", count - done, -1});

    const std::size_t batch = searchers_.front().batch_places();
    const std::size_t step = searchers_.size() > 1 ? kSharedBatches * searchers_.size() * batch : batch;
    for (Stopwatch since_save; done < count;) {
      const std::size_t end = std::min(done + step, count);
      if (!search({done, end}, batch)) return std::nullopt;
      job_.control.advance(end - std::exchange(done, end));
      if (journal == nullptr || since_save.seconds() < journal->interval_seconds()) continue;
      adding_.wait();
      Journal::Entry entry(lists_.keys.begin(), lists_.keys.end());
      entry.push_back(done);
      journal->put(key, std::move(entry));
      since_save = {};
    }
    adding_.wait();

    lists_.complete = complete_rows();
    return std::move(lists_);
  }

 private:
  using ListEntries = std::vector<std::pair<std::uint64_t, Key>>;

  [[nodiscard]] RowSet complete_rows() const {
    RowSet::Bitmap complete((job_.corpus.rows() + 63) / 64);
    Parallel{job_.given.device.threads}.for_each(guesses_.rows.size(), 1 << 14, [&](std::size_t i, unsigned) {
      const std::uint64_t row = guesses_.rows[i];
      const Key last = lists_.keys[(row + 1) * lists_.k - 1];
      if (last != 0 && kernels::key_value(last) >= guesses_.scores[i])
        std::atomic_ref{complete[row / 64]} |= std::uint64_t{1} << row % 64;
    });
    return RowSet::from_bitmap(std::move(complete));
  }

  std::size_t restore(const Journal::Entry& entry) {
    if (entry.size() != lists_.keys.size() + 1 || entry.back() > guesses_.rows.size()) return 0;
    std::copy_n(entry.begin(), lists_.keys.size(), lists_.keys.begin());
    return entry.back();
  }

  bool search(Slice places, std::size_t batch) {
    std::atomic<bool> has_failed = false;
    std::mutex handing_over;
    Parallel{static_cast<unsigned>(searchers_.size())}.for_each_slice(
        places.size(), batch, [&](Slice part, unsigned thread) {
          std::vector<LaterPair>& pairs = found_[thread];
          pairs.clear();
          if (has_failed ||
              !searchers_[thread].search({places.begin + part.begin, places.begin + part.end}, pairs)) {
            has_failed = true;
            return;
          }
          const std::scoped_lock lock{handing_over};
          adding_.wait();
          std::swap(pairs, being_added_);
          adding_.start([this] { add(being_added_); });
        });
    return !has_failed;
  }

  // Each thread has a share of the lists. They are far apart, so it fetches them ahead of their use.
  void add(std::span<const LaterPair> pairs) {
    constexpr std::size_t kAhead = 16;
    const auto shares = static_cast<unsigned>(shares_.size());
    Parallel{shares}.for_each(shares, [&](std::size_t share, unsigned) {
      ListEntries own = std::move(shares_[share]);
      own.clear();
      for (const LaterPair& pair : pairs) {
        for (unsigned side = 0; side < 2; ++side) {
          if ((pair.rows[side] & (shares - 1)) == share)
            own.emplace_back(pair.rows[side], kernels::make_key(pair.score, pair.rows[1 - side]));
        }
      }
      for (std::size_t i = 0; i < own.size(); ++i) {
        const Key* later = &lists_.keys[own[std::min(i + kAhead, own.size() - 1)].first * lists_.k];
        __builtin_prefetch(later);
        __builtin_prefetch(later + lists_.k - 1);
        insert(own[i].first, own[i].second);
      }
      shares_[share] = std::move(own);
    });
  }

  void insert(std::uint64_t row, Key key) {
    const std::span list = lists_.keys.subspan(row * lists_.k, lists_.k);
    if (key < list.back()) return;
    const auto place = std::ranges::upper_bound(list, key, std::greater{});
    std::shift_right(place, list.end(), 1);
    *place = key;
  }

  Job& job_;
  const Guesses& guesses_;
  KnownLists lists_;
  std::deque<LaterRows> searchers_;
  // These are kept from batch to batch, as faulting in new memory would take longer than filling it.
  std::array<std::vector<LaterPair>, 2> found_;  // For each searcher.
  std::vector<LaterPair> being_added_;
  std::vector<ListEntries> shares_{
      std::bit_floor(kernels::ceil_div(threads_for(job_.given.device.threads), 3U))};
  BackgroundTask adding_;  // Last, so that it stops before the rest goes.
};

Corpus reordered_copy(const Job& job, std::span<const std::uint64_t> rows) {
  const backend::Source source = source_of(job.corpus);
  const RowBlock& first = source.segments.front();
  const bool has_one_type =
      std::ranges::all_of(source.segments, [&](const RowBlock& block) { return block.dtype == first.dtype; });
  const std::size_t row_bytes = has_one_type ? first.row_bytes() : source.dims * sizeof(float);
  const auto memory = std::make_shared<AlignedBuffer<std::byte>>(rows.size() * row_bytes);
  const backend::Segments segments{source.segments};
  Parallel{job.given.device.threads}.for_each(rows.size(), 1024, [&](std::size_t i, unsigned) {
    const RowBlock row = segments.tile_at(rows[i], 1).values;
    std::byte* const copy = memory->data() + i * row_bytes;
    has_one_type ? void(std::copy_n(row.data, row_bytes, copy))
                 : read_row(row, 0, reinterpret_cast<float*>(copy));
  });
  return Corpus::from_memory(memory->data(), has_one_type ? first.dtype : DType::kF32, rows.size(),
                             source.dims, memory);
}

// Gives each row a guess, and searches a copy of the rows in that order. `on_gpu` is null for the CPU.
std::optional<KnownLists> with_own_guesses(Job& job, const SearchOptions& options, DeviceOptions device,
                                           backend::Resident* on_gpu, float fallback) {
  Stopwatch watch;
  const Guesses guesses = guess_from_cells(job, options, device, fallback);
  if (guesses.rows.empty()) return std::nullopt;
  SearchStats stats{.seconds = {{"guess_scores", watch.seconds()}}};

  watch = {};
  device.expected_queries = guesses.rows.size();
  const std::shared_ptr<backend::Resident> copy = on_gpu != nullptr ? on_gpu->copy_of(guesses.rows) : nullptr;
  if (on_gpu != nullptr && !copy) return std::nullopt;
  const engines::EnginePtr first =
      copy ? copy->make_engine(device) : place(reordered_copy(job, guesses.rows), device).engine;
  const engines::EnginePtr second =
      copy && threads_for(device.threads) > 1 ? copy->make_engine(device) : nullptr;
  const std::array both{first.get(), second.get()};
  std::optional<KnownLists> lists =
      Triangle{job, options, guesses, std::span{both}.first(second ? 2 : 1), true}.run();
  stats.seconds["score_pairs"] = watch.seconds();
  engines::add_stats(stats, engines::stats_of(*first));
  if (second) stats.rows_rescored += engines::stats_of(*second).rows_rescored;
  job.add_stats(stats);
  return lists;
}

bool has_plain_lists(const Job& job, const SearchOptions& options) {
  const RowRange all{0, job.corpus.rows()};
  const JobOptions& given = job.given;
  return !given.index && given.mpi == nullptr && !given.query_rows && !given.self_first &&
         !given.exclude_query_id && !options.groups && options.bounds == ScoreBounds{} &&
         (options.rows & all) == all && job.reads_every_group() && all.size() < UINT32_MAX &&
         options.k < all.size() && options.metric != Metric::kHamming &&
         job.checkpoint.start().done < all.size() / 4;
}

}  // namespace

std::optional<KnownLists> score_each_pair_once(Job& job, const SearchOptions& options) {
  if (!has_plain_lists(job, options) || job.given.device.memory_bytes != 0) return std::nullopt;
  const std::uint64_t rows = job.corpus.rows();
  DeviceOptions device = job.given.device;
  device.device = job.searcher().impl().stats.device;
  device.expected_metric = options.metric;
  const bool is_on_cpu = device.device == "cpu";
  const auto has_enough_rows = [&](std::uint64_t least_per_hit_on_gpu) {
    return Schedule{device.schedule, {}}.number("pair_once",
                                                is_on_cpu ? kLeastRowsPerHitOnCpu : least_per_hit_on_gpu) <=
           (rows - options.excluded.count()) / options.k;
  };
  const std::uint64_t spare_bytes = has_enough_rows(kLeastRowsPerHitOnGpu) ? available_memory_bytes() / 4 : 0;
  if (rows * options.k > spare_bytes / sizeof(Key)) return std::nullopt;

  Guesses guesses;
  for (std::uint64_t row = 0; row < rows; ++row) {
    if (!options.excluded.contains(row)) guesses.rows.push_back(row);
  }
  const std::optional<CommonGuess> common = guess_from_sample(job, options, guesses.rows);
  if (!common) return std::nullopt;
  if (common->serves_alone) {
    guesses.scores.assign(guesses.rows.size(), common->score);
    return Triangle{job, options, guesses, std::array{job.searcher().impl().engine.get()}, false}.run();
  }

  // Under inner product, a row's best hits are the long rows, wherever they lie. Several devices are quicker
  // if they share the job.
  if (options.metric == Metric::kInnerProduct || device.device.find(',') != std::string::npos)
    return std::nullopt;
  const std::shared_ptr<backend::Resident> loaded = loaded_rows(job.corpus, device.device);
  const bool has_room = is_on_cpu ? rows * job.corpus.dims() * sizeof(float) <= spare_bytes
                                  : loaded && loaded->copy_of(std::span{guesses.rows}.first(1));
  if (!has_room || !has_enough_rows(kLeastRowsPerHitForGpuCells)) return std::nullopt;
  return with_own_guesses(job, options, device, is_on_cpu ? nullptr : loaded.get(), common->lowest);
}

}  // namespace hrxdb::jobs
