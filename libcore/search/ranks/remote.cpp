// The wire protocol between ranks: RemoteEngine sends the requests, and serve_engine() answers them.
#include "search/ranks/remote.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include "search/engines/engines.h"

namespace hrxdb::ranks {
namespace {

using backend::Batch;
using backend::HitLists;

struct BatchLimits {
  std::size_t preferred_batch = 0;
  std::size_t batch_bytes = 0;
};

struct BatchHeader {
  std::size_t count = 0;
  Metric metric = Metric::kCosine;
  std::uint64_t k = 0;
  RowRange rows;
  bool has_bounds = false;
  bool has_new_excluded = false;
  bool has_starts = false;
};

// The lists of a threshold search are mostly far shorter than k, so they are packed end to end for sending.
void send_lists(const Link& link, std::uint64_t k, HitLists lists) {
  std::size_t end = 0;
  for (std::size_t query = 0; query < lists.counts.size(); end += lists.counts[query++]) {
    if (end < query * k) std::copy_n(&lists.hits[query * k], lists.counts[query], &lists.hits[end]);
  }
  link.send_values(lists.counts);
  link.send_values(lists.hits.first(end));
}

void receive_lists(const Link& link, std::uint64_t k, HitLists lists) {
  link.receive_values(lists.counts);
  std::size_t end = std::accumulate(lists.counts.begin(), lists.counts.end(), std::size_t{0});
  link.receive_values(lists.hits.first(end));
  for (std::size_t query = lists.counts.size(); query-- > 0;) {
    const std::span packed = lists.hits.subspan(end -= lists.counts[query], lists.counts[query]);
    if (end < query * k) std::ranges::copy_backward(packed, &lists.hits[query * k] + packed.size());
  }
}

template <typename Figure>
void send_figures(const Link& link, const std::map<std::string, Figure>& figures) {
  link.send(figures.size());
  for (const auto& [name, figure] : figures) {
    link.send_list(name);
    link.send(figure);
  }
}

template <typename Figure>
void receive_figures(const Link& link, std::map<std::string, Figure>& figures) {
  for (auto count = link.receive<std::size_t>(); count > 0; --count) {
    Figure& figure = figures[link.receive_list()];
    figure += link.receive<Figure>();
  }
}

class RemoteEngine final : public backend::ForwardingEngine {
 public:
  RemoteEngine(const Link& link, const backend::Source& source, unsigned threads)
      : ForwardingEngine{engines::host_engine(source, threads)},
        link_{link},
        dims_{source.dims},
        limits_{link.receive<BatchLimits>()} {}

  void reserve(std::size_t /*query_count*/, std::uint64_t /*k*/) override {}

  void search(const Batch& batch, HitLists lists) override {
    send(Call::kSearch, batch);
    receive_lists(link_, batch.k, {lists.hits, lists.counts.first(batch.count)});
  }

  void score_all(const Batch& batch, std::span<float> scores) override {
    send(Call::kScoreAll, batch);
    link_.receive_values(scores);
  }

  [[nodiscard]] backend::RowStats row_stats() override {
    if (row_stats_) return *row_stats_;
    link_.send(Call::kRowStats);
    return row_stats_.emplace(link_.receive<backend::RowStats>());
  }

  void report(SearchStats& stats) const override {
    link_.send(Call::kReport);
    stats.kernel = link_.receive_list();
    stats.rows_rescored += link_.receive<std::uint64_t>();
    receive_figures(link_, stats.seconds);
    receive_figures(link_, stats.bytes);
  }

  [[nodiscard]] std::size_t preferred_batch() const override { return limits_.preferred_batch; }
  [[nodiscard]] std::size_t batch_bytes() const override { return limits_.batch_bytes; }

 private:
  void send(Call call, const Batch& batch) {
    const bool is_new = batch.excluded.bitmap() != excluded_.bitmap();
    excluded_ = batch.excluded;
    link_.send(call);
    link_.send(BatchHeader{batch.count, batch.metric, batch.k, batch.rows, batch.bounds != nullptr, is_new,
                           batch.starts != nullptr});
    if (batch.starts != nullptr) link_.send_values(std::span{batch.starts, batch.count + 1});
    link_.send_values(batch.values(0, batch.count, dims_));
    link_.send_values(std::span{batch.bounds, batch.bounds != nullptr ? batch.count : 0});
    if (is_new) {
      link_.send_list(excluded_.bitmap() ? std::span{*excluded_.bitmap()} : std::span<const std::uint64_t>{});
    }
  }

  Link link_;
  std::uint32_t dims_;
  BatchLimits limits_;
  RowSet excluded_;  // The set that was last sent to the other rank.
  std::optional<backend::RowStats> row_stats_;
};

}  // namespace

std::unique_ptr<backend::Engine> remote_engine(const Link& link, const backend::Source& source,
                                               unsigned threads) {
  return std::make_unique<RemoteEngine>(link, source, threads);
}

void serve_engine(const Link& link, backend::Engine& engine, const backend::Source& source) {
  // These live across requests, to reuse their memory and because `excluded` is sent only when it changes.
  RowSet excluded;
  std::vector<float> queries;
  std::vector<std::size_t> starts;
  std::vector<ScoreBounds> bounds;
  std::vector<Hit> hits;
  std::vector<std::uint64_t> counts;
  const auto receive_batch = [&] {
    const auto header = link.receive<BatchHeader>();
    starts.resize(header.has_starts ? header.count + 1 : 0);
    if (header.has_starts) {
      link.receive_values(std::span{starts});
      for (const std::size_t first = starts.front(); std::size_t& start : starts) start -= first;
    }
    queries.resize((header.has_starts ? starts.back() : header.count) * source.dims);
    bounds.resize(header.has_bounds ? header.count : 0);
    link.receive_values(std::span{queries});
    link.receive_values(std::span{bounds});
    if (header.has_new_excluded) excluded = RowSet::from_bitmap(link.receive_list<RowSet::Bitmap>());
    return Batch{queries.data(),
                 header.count,
                 header.metric,
                 header.k,
                 excluded,
                 header.rows,
                 header.has_bounds ? bounds.data() : nullptr,
                 nullptr,
                 header.has_starts ? starts.data() : nullptr};
  };

  link.send(BatchLimits{engine.preferred_batch(), engine.batch_bytes()});
  for (Call call = link.receive<Call>(); call != Call::kEnd; call = link.receive<Call>()) {
    if (call == Call::kSearch) {
      const Batch batch = receive_batch();
      hits.resize(batch.count * batch.k);
      counts.resize(batch.count);
      engine.search(batch, {hits, counts});
      send_lists(link, batch.k, {hits, counts});
    } else if (call == Call::kScoreAll) {
      const Batch batch = receive_batch();
      std::vector<float> scores(batch.count * source.rows);
      engine.score_all(batch, scores);
      link.send_values(std::span{scores});
    } else if (call == Call::kRowStats) {
      link.send(engine.row_stats());
    } else if (call == Call::kReport) {
      const SearchStats stats = engines::stats_of(engine);
      link.send_list(stats.kernel);
      link.send(stats.rows_rescored);
      send_figures(link, stats.seconds);
      send_figures(link, stats.bytes);
    }
  }
}

}  // namespace hrxdb::ranks
