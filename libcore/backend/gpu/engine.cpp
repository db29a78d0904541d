// The GPU's engine. It queues the kernels of a search in the order that kernels/gpu/layout.h describes, and
// waits once for each pass.
#include <algorithm>
#include <cmath>
#include <utility>

#include "backend/gpu/encoding_choice.h"
#include "backend/gpu/host_scanner.h"
#include "backend/gpu/resident.h"
#include "backend/sub_batch.h"

namespace hrxdb::gpu {
namespace {

using backend::Batch;
using backend::HitLists;

// While the corpus is still arriving, it is searched in about this many pieces.
constexpr std::uint32_t kUploadWindows = 16;
// A scan for votes spends most of its time on candidates, which smaller groups spread over more processors.
constexpr std::uint32_t kVotingGroup = 128;
// Scores and gathered values come back this many at a time.
constexpr std::size_t kPieceValues = std::size_t{4} << 20;

// Of the budget that the rows leave, the workspace takes what it can use and sketches may have the rest.
std::uint64_t workspace_budget(const DeviceOptions& options) {
  return std::min(options.memory_bytes / (options.sketch == Sketch::kNone ? 1 : 2), kAmpleWorkspaceBytes);
}

class GpuEngine final : public backend::Engine {
 public:
  GpuEngine(std::shared_ptr<GpuResident> resident, const DeviceOptions& options)
      : resident_{std::move(resident)},
        rows_{resident_->rows()},
        scanner_{resident_->ordinal(), options, workspace_budget(options)},
        choice_{*resident_, options,
                options.memory_bytes != 0 ? options.memory_bytes - workspace_budget(options) : UINT64_MAX} {}

  void reserve(std::size_t query_count, std::uint64_t k) override {
    scanner_.lay_out(query_count, k, choice_.full(k));
  }

  void expect_queries(std::uint64_t count) override { choice_.expect_queries(count); }

  void search(const Batch& batch, HitLists lists) override {
    for (std::size_t first = 0; first < batch.count;) {
      const Batch pass = next_pass(batch, first);
      first += search_pass(pass, choice_.choose_any(pass), lists.from(first, batch.k));
    }
  }

  void vote(const Batch& batch, const backend::VoteRule& rule, std::vector<kernels::Votes>& votes) override {
    if ((batch.rows & RowRange{0, rows_.count}).empty()) return;
    VoteBuffers buffers;
    for (std::size_t first = 0; first < batch.count;) {
      if (first != 0) stream_.finish();
      Search search =
          scanner_.begin_pass(batch, first, choice_.choose(next_pass(batch, first).count, batch.k));
      if (first == 0) buffers = clear_votes(search.range, rule);
      scanner_.cover(batch.excluded, search, resident_->wait_for_tiles(search.end_tile()));
      scanner_.scan(search, {.first = search.first_tile(), .tiles = search.end_tile() - search.first_tile()},
                    {.group = std::min(search.query_count, kVotingGroup)});
      cast_votes(stream_.enter(), search, buffers, static_cast<std::uint32_t>(first));
      first += search.query_count;
    }
    count_votes(stream_.enter(), buffers);
    stream_.finish();
    votes.insert(votes.end(), buffers.winners, buffers.winners + *buffers.winner_count);
  }

  void score_all(const Batch& batch, std::span<float> scores) override {
    for (std::size_t first = 0; first < batch.count;) {
      Search search = scanner_.begin_pass(batch, first, choice_.full(batch.k));
      scanner_.cover(batch.excluded, search, resident_->wait_for_tiles(resident_->tiles()));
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
      const Search search = scanner_.begin_pass(batch, first, choice_.full(batch.k));
      const std::span starts = lists.starts.subspan(first, search.query_count + 1);
      std::uint32_t query = 0;
      download_in_pieces(scores.subspan(starts.front(), starts.back() - starts.front()), 1,
                         [&](std::size_t begin, std::uint32_t count, float* piece) {
                           auto* pairs = pairs_.hold<QueryRow>(count);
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

  [[nodiscard]] backend::RowStats row_stats() override { return resident_->row_stats(); }
  [[nodiscard]] bool takes_rows() const override { return rows_.packed == nullptr; }
  [[nodiscard]] std::size_t preferred_batch() const override { return kMaxPassQueries; }

  void report(SearchStats& stats) const override {
    resident_->report(stats);
    scanner_.report(stats);
    stats.rows_rescored = rescored_;
    stats.bytes["workspace"] += families_.bytes() + voted_.bytes() + part_counts_.bytes() + winners_.bytes() +
                                piece_.bytes() + wanted_rows_.bytes();
  }

  backend::Benchmarks benchmarks() override {
    return {[this] { return time_read_control(); }, [this](const Batch& batch) { return time_scan(batch); },
            [this](std::size_t count) { return scanner_.schedules(count); },
            [this] { return scanner_.scan_resources(); }};
  }

 private:
  double time_read_control() {
    resident_->wait_for_tiles(resident_->tiles());
    const Queue queue = stream_.enter();
    auto* sink = piece_.hold<std::uint32_t>(1);
    return stream_.time([&] {
      read_control(queue, resident_->full_encoding(), resident_->tiles(), scanner_.schedule().shape, sink);
    });
  }

  double time_scan(const Batch& batch) {
    double seconds = 0;
    for (std::size_t first = 0; first < batch.count;) {
      const Batch pass = next_pass(batch, first);
      first += queue_pass(pass, choice_.choose_any(pass), &seconds).query_count;
      stream_.finish();
    }
    return seconds;
  }

  // Readies the vote masks of these rows, of which there is at least one.
  VoteBuffers clear_votes(RowRun rows, const backend::VoteRule& rule) {
    const std::uint32_t count = rows.end - rows.begin;
    auto* families = families_.hold<std::uint8_t>(rule.families.size());
    stream_.upload(families, rule.families.data(), rule.families.size());
    const VoteBuffers buffers{.rows = rows,
                              .families = families,
                              .voted = voted_.hold<Key>(count),
                              .min_votes = rule.min_votes,
                              .part_counts = part_counts_.hold<std::uint32_t>(kVoteParts),
                              .winners = winners_.hold<kernels::Votes>(count),
                              .winner_count = winner_count_.hold<std::uint32_t>(1)};
    stream_.fill_with_zeros(buffers.voted, count * sizeof(Key));
    return buffers;
  }

  [[nodiscard]] Batch next_pass(const Batch& batch, std::size_t first) const {
    return batch.part(first, std::min<std::size_t>(batch.count - first, kMaxPassQueries), rows_.dims);
  }

  // Searches as many of the first queries as the workspace holds, and returns their number.
  std::size_t search_pass(const Batch& pass, const ChosenEncoding& chosen, HitLists lists) {
    const Search search = queue_pass(pass, chosen);
    scanner_.collect(search, pass.metric, lists);
    const std::uint64_t rescored_before = rescored_;
    const std::vector<std::size_t> abandoned = abandoned_queries(search, rescored_);
    learn_from(search);
    if (!chosen.head && !search.guesses_floors) return search.query_count;

    if (chosen.head)
      choice_.observe_head(*chosen.head, pass.part(0, search.query_count, rows_.dims),
                           rescored_ - rescored_before, abandoned.size());
    const Scanner::LastScan first_try = scanner_.last_scan();
    search_again(pass, abandoned, rows_.dims, lists,
                 std::bind_front(&GpuEngine::search_without_shortcuts, this));
    if (2 * abandoned.size() <= search.query_count) scanner_.credit(first_try);
    return search.query_count;
  }

  void search_without_shortcuts(Batch batch, HitLists lists) {
    batch.has_tight_bounds = false;
    for (std::size_t first = 0; first < batch.count;) {
      const Batch pass = next_pass(batch, first);
      first += search_pass(pass, choice_.choose(pass.count, pass.k), lists.from(first, batch.k));
    }
  }

  // Queues the whole search of as many of the first queries as the workspace holds.
  Search queue_pass(const Batch& batch, const ChosenEncoding& chosen, double* scan_seconds = nullptr) {
    if (batch.query_rows != nullptr) resident_->wait_for_tiles(resident_->tiles());
    Search search = scanner_.begin_pass(batch, 0, chosen);
    const std::uint32_t tiles = search.end_tile();
    const std::uint32_t chunk_rows = scanner_.schedule().chunk_rows;
    const std::uint32_t window =
        chunk_rows != 0 ? kernels::ceil_div(chunk_rows, kTileRows) : kernels::ceil_div(tiles, kUploadWindows);

    for (std::uint32_t begin = search.first_tile(); begin < tiles;) {
      const std::uint32_t wanted = std::min(begin + window, tiles);
      const std::uint32_t ready = resident_->wait_for_tiles(wanted);
      const std::uint32_t end = chunk_rows != 0 ? wanted : std::min(ready, tiles);
      scanner_.cover(batch.excluded, search, end);
      scanner_.run_rounds(search, chosen.survivors, begin, end, scan_seconds);
      begin = end;
    }
    scanner_.close(search);
    return search;
  }

  void learn_from(const Search& search) {
    const bool typical = search.bands == nullptr && search.range.size() == rows_.count;
    if (!search.encoded.is_sketch() || search.scans_head() || !typical) return;
    // A geometric mean, as one query among many equal rows says nothing of how the others prune.
    double log_survivors = 0;
    for (std::size_t query = 0; query < search.query_count; ++query) {
      const std::uint32_t survivors = header_of(search, query).survivors;
      log_survivors +=
          std::log(static_cast<float>(survivors == kAbandoned ? search.k : std::max(survivors, 1U)));
    }
    choice_.observe(search.encoded.encoding, search.k, std::exp(log_survivors / search.query_count));
  }

  // Fills `values`, made of items of `width` each, with queue_piece(first item, items, device memory).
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

  const std::shared_ptr<GpuResident> resident_;
  const Rows rows_;
  HostScanner scanner_;
  const Stream& stream_ = scanner_.stream();
  EncodingChoice choice_;
  DeviceBuffer families_, voted_, part_counts_;
  PinnedBuffer winners_, winner_count_;
  DeviceBuffer piece_;
  DeviceBuffer wanted_rows_;
  PinnedBuffer pairs_;
  std::uint64_t rescored_ = 0;
};

}  // namespace

std::unique_ptr<backend::Engine> GpuResident::make_engine(const DeviceOptions& options) {
  return std::make_unique<GpuEngine>(shared_from_this(), options);
}

}  // namespace hrxdb::gpu
