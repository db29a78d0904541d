// Both ends of the messages of a remote CellWorker. Each request is followed by its arguments, and then by
// its reply.
#include "search/ranks/remote_cells.h"

#include <exception>
#include <vector>

namespace hrxdb::ranks {
namespace {

using kernels::FoundPair;
using Numbers = std::vector<std::uint32_t>;

enum class CellCall : std::uint8_t { kLabel, kJoin, kEnd };

// A join's reply is any number of these, each followed by its pairs.
struct JoinProgress {
  double share = 0;
  bool is_last = false;
};

class RemoteCellWorker final : public CellWorker {
 public:
  explicit RemoteCellWorker(const Link& link)
      : link_{link}, device_{link.receive_list()}, most_members_{link.receive<std::uint64_t>()} {}
  RemoteCellWorker(const RemoteCellWorker&) = delete;
  RemoteCellWorker& operator=(const RemoteCellWorker&) = delete;
  // After a failure the other rank may not be listening, and the whole job is about to be aborted.
  ~RemoteCellWorker() override {
    if (std::uncaught_exceptions() == 0) link_.send(CellCall::kEnd);
  }

  [[nodiscard]] std::string device() const override { return device_; }
  [[nodiscard]] std::uint64_t most_members() const override { return most_members_; }
  [[nodiscard]] SearchStats stats() const override { return stats_; }

  LabelledRows label(std::span<const float> centroids, RowRange rows,
                     std::span<std::uint32_t> labels) override {
    link_.send(CellCall::kLabel);
    link_.send_list(centroids);
    link_.send(rows);
    link_.receive_values(labels);
    return link_.receive<LabelledRows>();
  }

  void join(const backend::CellMembers& cells, std::span<const std::uint32_t> labels,
            const backend::PairHandler& handler) override {
    link_.send(CellCall::kJoin);
    link_.send_list(cells.centroids);
    for (const std::span list : {cells.cells, cells.starts, cells.rows, labels}) link_.send_list(list);
    for (auto progress = link_.receive<JoinProgress>(); !progress.is_last;
         progress = link_.receive<JoinProgress>()) {
      auto pairs = link_.receive_list<std::vector<FoundPair>>();
      handler(pairs, progress.share);
    }
    stats_.kernel = link_.receive_list();
    stats_.rows_rescored = link_.receive<std::uint64_t>();
  }

 private:
  const Link link_;
  const std::string device_;
  const std::uint64_t most_members_;
  SearchStats stats_;
};

void serve_label(const Link& link, CellWorker& worker, std::span<const float> centroids) {
  const auto rows = link.receive<RowRange>();
  Numbers labels(rows.size());
  const LabelledRows labelled = worker.label(centroids, rows, labels);
  link.send_values(std::span{labels});
  link.send(labelled);
}

void serve_join(const Link& link, CellWorker& worker, std::span<const float> centroids) {
  const auto cells = link.receive_list<Numbers>();
  const auto starts = link.receive_list<Numbers>();
  const auto rows = link.receive_list<Numbers>();
  worker.join({centroids, cells, starts, rows}, link.receive_list<Numbers>(),
              [&](std::span<FoundPair> pairs, double share) {
                link.send(JoinProgress{share});
                link.send_list(pairs);
              });
  link.send(JoinProgress{.is_last = true});
  link.send_list(worker.stats().kernel);
  link.send(worker.stats().rows_rescored);
}

}  // namespace

std::unique_ptr<CellWorker> remote_cell_worker(const Link& link) {
  return std::make_unique<RemoteCellWorker>(link);
}

void serve_cell_worker(const Link& link, CellWorker& worker) {
  link.send_list(worker.device());
  link.send(worker.most_members());
  for (auto call = link.receive<CellCall>(); call != CellCall::kEnd; call = link.receive<CellCall>()) {
    const auto centroids = link.receive_list<std::vector<float>>();
    (call == CellCall::kLabel ? serve_label : serve_join)(link, worker, centroids);
  }
}

}  // namespace hrxdb::ranks
