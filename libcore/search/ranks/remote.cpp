// Remote makes the calls, and Server answers them.
#include "search/ranks/remote.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "search/engines/parts.h"

namespace hrxdb::ranks {
namespace {

using backend::Batch;
using backend::HitLists;

struct Wishes {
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
};

// Most of the room for a threshold search's lists stays empty, so they travel end to end.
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

class Remote final : public backend::Delegate {
 public:
  Remote(const Link& link, const backend::Source& source, unsigned threads)
      : Delegate{engines::host_engine(source, threads)},
        link_{link},
        dims_{source.dims},
        wishes_{link.receive<Wishes>()} {}

  void reserve(std::size_t /*query_count*/, std::uint64_t /*k*/) override {}

  void search(const Batch& batch, HitLists lists) override {
    send(Call::kSearch, batch);
    receive_lists(link_, batch.k, {lists.hits, lists.counts.first(batch.count)});
  }

  void score_all(const Batch& batch, std::span<float> scores) override {
    send(Call::kScoreAll, batch);
    link_.receive_values(scores);
  }

  [[nodiscard]] backend::Census census() override {
    if (census_) return *census_;
    link_.send(Call::kCensus);
    return census_.emplace(link_.receive<backend::Census>());
  }

  void report(SearchStats& stats) const override {
    link_.send(Call::kReport);
    stats.kernel = link_.receive_list();
    stats.rows_rescored += link_.receive<std::uint64_t>();
    receive_figures(link_, stats.seconds);
    receive_figures(link_, stats.bytes);
  }

  [[nodiscard]] std::size_t preferred_batch() const override { return wishes_.preferred_batch; }
  [[nodiscard]] std::size_t batch_bytes() const override { return wishes_.batch_bytes; }

 private:
  void send(Call call, const Batch& batch) {
    const bool is_new = batch.excluded.bitmap() != excluded_.bitmap();
    excluded_ = batch.excluded;
    link_.send(call);
    link_.send(BatchHeader{batch.count, batch.metric, batch.k, batch.rows, batch.bounds != nullptr, is_new});
    link_.send_values(std::span{batch.queries, batch.count * dims_});
    link_.send_values(std::span{batch.bounds, batch.bounds != nullptr ? batch.count : 0});
    if (is_new) {
      link_.send_list(excluded_.bitmap() ? std::span{*excluded_.bitmap()} : std::span<const std::uint64_t>{});
    }
  }

  Link link_;
  std::uint32_t dims_;
  Wishes wishes_;
  RowSet excluded_;  // The set that the other rank has.
  std::optional<backend::Census> census_;
};

class Server {
 public:
  Server(const Link& link, backend::Engine& engine, const backend::Source& source)
      : link_{link}, engine_{engine}, source_{source} {}

  void run() {
    link_.send(Wishes{engine_.preferred_batch(), engine_.batch_bytes()});
    while (true) {
      switch (link_.receive<Call>()) {
        case Call::kSearch: search(receive_batch()); break;
        case Call::kScoreAll: score_all(receive_batch()); break;
        case Call::kCensus: link_.send(engine_.census()); break;
        case Call::kReport: report(engines::stats_of(engine_)); break;
        default: return;
      }
    }
  }

 private:
  Batch receive_batch() {
    const auto header = link_.receive<BatchHeader>();
    queries_.resize(header.count * source_.dims);
    bounds_.resize(header.has_bounds ? header.count : 0);
    link_.receive_values(std::span{queries_});
    link_.receive_values(std::span{bounds_});
    if (header.has_new_excluded) excluded_ = RowSet::from_bitmap(link_.receive_list<RowSet::Bitmap>());
    return {.queries = queries_.data(),
            .count = header.count,
            .metric = header.metric,
            .k = header.k,
            .excluded = excluded_,
            .rows = header.rows,
            .bounds = header.has_bounds ? bounds_.data() : nullptr};
  }

  void search(const Batch& batch) {
    hits_.resize(batch.count * batch.k);
    counts_.resize(batch.count);
    engine_.search(batch, {hits_, counts_});
    send_lists(link_, batch.k, {hits_, counts_});
  }

  void score_all(const Batch& batch) {
    std::vector<float> scores(batch.count * source_.rows);
    engine_.score_all(batch, scores);
    link_.send_values(std::span{scores});
  }

  void report(const SearchStats& stats) const {
    link_.send_list(stats.kernel);
    link_.send(stats.rows_rescored);
    send_figures(link_, stats.seconds);
    send_figures(link_, stats.bytes);
  }

  Link link_;
  backend::Engine& engine_;
  const backend::Source& source_;
  RowSet excluded_;
  // Kept between calls for their memory.
  std::vector<float> queries_;
  std::vector<ScoreBounds> bounds_;
  std::vector<Hit> hits_;
  std::vector<std::uint64_t> counts_;
};

}  // namespace

std::unique_ptr<backend::Engine> remote_engine(const Link& link, const backend::Source& source,
                                               unsigned threads) {
  return std::make_unique<Remote>(link, source, threads);
}

void serve_engine(const Link& link, backend::Engine& engine, const backend::Source& source) {
  Server{link, engine, source}.run();
}

}  // namespace hrxdb::ranks
