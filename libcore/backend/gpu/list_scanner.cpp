// Scans the lists of an IVF-PQ index on a GPU. It queues the kernels of kernels/gpu/lists.h, and waits once a
// pass.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "backend/gpu/backend.h"
#include "backend/gpu/host_scanner.h"
#include "backend/gpu/resident.h"
#include "backend/list_scanner.h"
#include "base/thread_pool.h"
#include "kernels/gpu/lists.h"

namespace hrxdb::gpu {
namespace {

using backend::HitLists;
using backend::ListBatch;
using kernels::Probe;
using kernels::round_up;
using kernels::TableScale;

constexpr std::uint64_t kMaxWorkspaceBytes = std::uint64_t{2} << 30;
constexpr std::uint32_t kBlocksPerProcessor = 3;
constexpr std::uint32_t kMaxParts = 32;
constexpr std::size_t kTaskQueries = 128;

class GpuListScanner final : public backend::ListScanner {
 public:
  GpuListScanner(const backend::InvertedLists& lists, backend::Source corpus, int ordinal,
                 const DeviceOptions& options)
      : is_budget_given_{options.memory_bytes != 0},
        ordinal_{ordinal},
        stream_{ordinal},
        shape_{rows_shape(corpus)},
        parallel_{options.threads} {
    // A quarter of the budget is for workspaces: half for this one, and half for choosing the lists.
    const std::uint64_t budget = options.memory_bytes != 0 ? options.memory_bytes : free_device_bytes();
    workspace_bytes_ = std::clamp(budget / 8, least_workspace_bytes(shape_.dims), kMaxWorkspaceBytes);
    const std::uint64_t list_bytes = lists.rows.size_bytes() + lists.codebook.size_bytes() +
                                     lists.codes.size_bytes() + lists.terms.size_bytes();
    const std::uint64_t with_rows = list_bytes + corpus.rows * RowBytes{corpus, Encoding::kValues}.total();
    expect_room("the index", list_bytes / 3 * 4, budget);
    expect_row_count(corpus.rows);

    if (with_rows / 3 * 4 <= budget) {
      resident_ = std::make_shared<GpuResident>(std::move(corpus), Encoding::kValues, ordinal, options);
    }
    lists_ = {copy_to(list_rows_, stream_, lists.rows), lists.code_bytes,
              copy_to(codebook_, stream_, lists.codebook), copy_to(codes_, stream_, lists.codes),
              copy_to(terms_, stream_, lists.terms)};
  }

  [[nodiscard]] std::shared_ptr<backend::Resident> rows() const override { return resident_; }

  void search(const ListBatch& batch, HitLists lists) override {
    for (std::size_t first = 0; first < batch.batch.count;) {
      ListSearch job = lay_out(batch, batch.batch.count - first);
      send_queries(batch, first, job);
      queue_kernels(job);
      transfer_.receive(job.search, job.search.metric, lists.from(first, batch.batch.k));
      for (std::size_t query = 0; query < job.search.query_count; ++query)
        rescored_ += header_of(job.search, query).rescored;
      first += job.search.query_count;
    }
  }

  void report(SearchStats& stats) const override {
    stats.kernel = "ivf-pq";
    stats.bytes["index"] = list_rows_.bytes() + codebook_.bytes() + codes_.bytes() + terms_.bytes();
    stats.bytes["workspace"] += workspace_.bytes();
    stats.rows_rescored += rescored_;
  }

 private:
  void expect_room(std::string_view what, std::uint64_t needed, std::uint64_t budget) const {
    backend::expect_room(fmt::format("{}:{}", kBackendName, ordinal_), what, needed, budget,
                         is_budget_given_);
  }

  // The sizes of a pass, with no memory attached. With few queries, each is split into parts to fill the
  // chip.
  [[nodiscard]] ListSearch shape(const ListBatch& batch, std::uint32_t count,
                                 std::uint32_t most_parts) const {
    const auto k = static_cast<std::uint32_t>(batch.batch.k);
    const std::uint32_t depth = batch.depth;
    const std::uint32_t filling = kBlocksPerProcessor * stream_.enter().processors / count;
    const auto parts = std::clamp(std::min<std::uint32_t>(filling, kMaxRows / 2 / depth), 1U, most_parts);
    const RowRange range = batch.batch.rows;
    return {
        .search = {.rows = resident_ ? resident_->rows() : shape_,
                   .metric = batch.batch.metric,
                   .k = k,
                   .range = {static_cast<std::uint32_t>(range.begin), static_cast<std::uint32_t>(range.end)},
                   .query_count = count,
                   .candidate_slots = parts * depth,
                   .hit_slots = parts * depth},
        .lists = lists_,
        .rescores = resident_ != nullptr,
        .probes_each = static_cast<std::uint32_t>(batch.probes_each),
        .depth = depth,
        .parts = parts};
  }

  static std::size_t carve(ListSearch& job, std::byte* memory) {
    Arena arena{memory};
    Search& search = job.search;
    const std::size_t queries = search.query_count;
    arena.take(search.query_doubles, queries * search.rows.pitch);
    arena.take(search.query_coeffs, round_up(search.query_count, kQueryGroup));
    arena.take(search.states, queries);
    arena.take(search.overflow_count, 1);
    arena.take(search.candidates, job.rescores ? queries * search.candidate_slots : 0);
    arena.take(search.hits, queries * search.hit_slots);
    arena.take(job.probes, queries * job.probes_each);
    arena.take(job.scales, queries);
    arena.take(job.tables, queries * job.table_entries());
    arena.take(job.keys, queries * job.parts * job.slots());
    return arena.used_bytes();
  }

  // For as many of the queries as the budget holds.
  ListSearch lay_out(const ListBatch& batch, std::size_t queries) {
    auto count = static_cast<std::uint32_t>(std::min<std::size_t>(queries, kMaxPassQueries));
    ListSearch job = shape(batch, count, kMaxParts);
    while (carve(job, nullptr) > workspace_bytes_ && (count > 1 || job.parts > 1)) {
      if (job.parts == 1) count /= 2;
      job = shape(batch, count, 1);
    }
    expect_room("one query", 8 * carve(job, nullptr), 8 * workspace_bytes_);
    carve(job, workspace_.hold(carve(job, nullptr)));
    transfer_.attach(job.search);
    job.excluded = excluded_.send(stream_, batch.batch.excluded);
    return job;
  }

  void send_queries(const ListBatch& batch, std::size_t first, ListSearch& job) {
    const Search& search = job.search;
    transfer_.send(stream_, batch.batch, first, job.search);
    auto* probes = probes_.hold<Probe>(search.query_count * batch.probes_each);
    parallel_.for_each(search.query_count, kTaskQueries, [&](std::size_t query, unsigned) {
      std::ranges::copy(batch.probes_of(first + query), probes + query * batch.probes_each);
    });
    stream_.upload(job.probes, probes, search.query_count * batch.probes_each);
    stream_.upload(job.scales, batch.scales + first, search.query_count);
  }

  void queue_kernels(const ListSearch& job) {
    if (resident_) resident_->wait_for_tiles(resident_->tiles());
    const Queue queue = stream_.enter();
    prepare_queries(queue, job.search);
    make_tables(queue, job);
    scan_lists(queue, job);
    if (job.rescores) {
      join_parts(queue, job);
      rescore_candidates(queue, job.search, false);
    }
    sort_results(queue, job.search);
    stream_.finish();
  }

  const bool is_budget_given_;
  const int ordinal_;
  const Stream stream_;
  const Rows shape_;
  Parallel parallel_;
  std::uint64_t workspace_bytes_ = 0;

  std::shared_ptr<GpuResident> resident_;
  DeviceBuffer list_rows_, codebook_, codes_, terms_;
  Lists lists_;
  DeviceBitmap excluded_;
  DeviceBuffer workspace_;
  QueryTransfer transfer_{parallel_.size()};
  PinnedBuffer probes_;
  std::uint64_t rescored_ = 0;
};

}  // namespace

std::unique_ptr<backend::ListScanner> GpuBackend::make_list_scanner(const backend::InvertedLists& lists,
                                                                    const backend::Source& corpus,
                                                                    int ordinal,
                                                                    const DeviceOptions& options) {
  if (lists.code_bytes == 0) return make_flat_scanner(lists, corpus, ordinal, options);
  return std::make_unique<GpuListScanner>(lists, corpus, ordinal, options);
}

}  // namespace hrxdb::gpu
