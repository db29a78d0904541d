// Queues the kernels that kernels/gpu/lists.h describes, and waits once for each pass.
#include "backend/gpu/list_scanner.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "backend/gpu/device_bitmap.h"
#include "backend/gpu/host_scanner.h"
#include "backend/gpu/resident.h"
#include "base/errors.h"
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

class ListScanner final : public backend::ListScanner {
 public:
  ListScanner(const backend::InvertedLists& lists, backend::Source corpus, int ordinal,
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
    const std::uint64_t with_rows =
        list_bytes + corpus.rows * RowBytes{corpus, backend::Form::kNumbers}.total();
    expect_room("the index", (lists.code_bytes == 0 ? with_rows : list_bytes) / 3 * 4, budget);
    if (corpus.rows > kMaxRows)
      throw device_error(fmt::format("{}: a GPU takes at most {} rows", kBackendName, kMaxRows));

    if (with_rows / 3 * 4 <= budget) {
      resident_ = std::make_shared<Resident>(std::move(corpus), backend::Form::kNumbers, ordinal, options);
    }
    lists_ = {send(list_rows_, lists.rows), lists.code_bytes, send(codebook_, lists.codebook),
              send(codes_, lists.codes), send(terms_, lists.terms)};
  }

  [[nodiscard]] std::shared_ptr<backend::Resident> rows() const override { return resident_; }

  void search(const ListBatch& batch, HitLists lists) override {
    for (std::size_t first = 0; first < batch.batch.count;) {
      const ListSearch job = lay_out(batch, batch.batch.count - first);
      send_queries(batch, first, job);
      queue_kernels(job);
      collect(job.search, lists.from(first, batch.batch.k));
      first += job.search.query_count;
    }
  }

  void report(SearchStats& stats) const override {
    stats.kernel = lists_.code_bytes != 0 ? "ivf-pq" : "ivf-flat";
    stats.bytes["index"] = list_rows_.bytes() + codebook_.bytes() + codes_.bytes() + terms_.bytes();
    stats.bytes["workspace"] += workspace_.bytes();
    stats.rows_rescored += rescored_;
  }

 private:
  void expect_room(std::string_view what, std::uint64_t needed, std::uint64_t budget) const {
    if (needed <= budget) return;
    throw Error{
        is_budget_given_ ? ErrorKind::kUsage : ErrorKind::kDevice,
        fmt::format("{}:{}: the memory budget is {} bytes, but {} needs {}", kBackendName, ordinal_, budget,
                    what, needed),
        is_budget_given_ ? "raise `memory`, or use `device` cpu" : "free the GPU, or use `device` cpu"};
  }

  template <typename Value>
  const Value* send(DeviceBuffer& buffer, std::span<const Value> values) {
    auto* device = buffer.hold<Value>(values.size());
    upload_unpinned(stream_, device, values.data(), values.size_bytes());
    return device;
  }

  // A pass without its memory. Few queries are split into parts, to fill the chip.
  [[nodiscard]] ListSearch shape(const ListBatch& batch, std::uint32_t count,
                                 std::uint32_t most_parts) const {
    const auto k = static_cast<std::uint32_t>(batch.batch.k);
    const std::uint32_t depth = lists_.code_bytes != 0 ? batch.depth : k;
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
        .rescores = resident_ && lists_.code_bytes != 0,
        .probes_each = static_cast<std::uint32_t>(batch.probes_each),
        .depth = depth,
        .parts = parts};
  }

  static std::size_t carve(ListSearch& job, std::byte* memory) {
    Carver carver{memory};
    Search& search = job.search;
    const std::size_t queries = search.query_count;
    carver.take(search.query_doubles, queries * search.rows.pitch);
    carver.take(search.query_terms, round_up(search.query_count, kQueryGroup));
    carver.take(search.states, queries);
    carver.take(search.overflow_count, 1);
    carver.take(search.candidates, job.rescores ? queries * search.candidate_slots : 0);
    carver.take(search.hits, queries * search.hit_slots);
    carver.take(job.probes, queries * job.probes_each);
    carver.take(job.scales, queries);
    carver.take(job.tables, queries * job.table_entries());
    carver.take(job.keys, queries * job.parts * job.slots());
    return carver.used_bytes();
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
    job.search.queries = queries_.hold<float>(std::size_t{count} * shape_.dims);
    job.search.bands = batch.batch.bounds != nullptr ? bands_.hold<kernels::Band>(count) : nullptr;
    job.search.results = results_.hold<Key>(count * (batch.batch.k + 1));
    job.excluded = excluded_.send(stream_, batch.batch.excluded);
    return job;
  }

  template <typename Work>
  void for_each_query(const Search& search, const Work& work) {
    const std::size_t count = search.query_count;
    parallel_.for_each(kernels::ceil_div(count, kTaskQueries), [&](std::size_t task, unsigned) {
      for (std::size_t query = task * kTaskQueries; query < std::min(count, (task + 1) * kTaskQueries);
           ++query)
        work(query);
    });
  }

  void send_queries(const ListBatch& batch, std::size_t first, const ListSearch& job) {
    const Search& search = job.search;
    const std::size_t dims = shape_.dims;
    auto* probes = probes_.hold<Probe>(search.query_count * batch.probes_each);
    for_each_query(search, [&](std::size_t query) {
      std::copy_n(batch.batch.queries + (first + query) * dims, dims, search.queries + query * dims);
      std::ranges::copy(batch.probes_of(first + query), probes + query * batch.probes_each);
      if (search.bands != nullptr) search.bands[query] = batch.batch.band(first + query);
    });
    stream_.upload(job.probes, probes, search.query_count * batch.probes_each);
    stream_.upload(job.scales, batch.scales + first, search.query_count);
  }

  void queue_kernels(const ListSearch& job) {
    if (resident_) resident_->wait_for_tiles(resident_->tiles());
    const Queue queue = stream_.enter();
    prepare_queries(queue, job.search);
    if (lists_.code_bytes != 0) make_tables(queue, job);
    scan_lists(queue, job);
    if (job.rescores) {
      join_parts(queue, job);
      rescore_candidates(queue, job.search, false);
    }
    sort_results(queue, job.search);
    stream_.finish();
  }

  void collect(const Search& search, HitLists lists) {
    for_each_query(search, [&](std::size_t query) { unpack_results(search, query, search.metric, lists); });
    for (std::size_t query = 0; query < search.query_count; ++query)
      rescored_ += header_of(search, query).rescored;
  }

  const bool is_budget_given_;
  const int ordinal_;
  const Stream stream_;
  const Rows shape_;
  Parallel parallel_;
  std::uint64_t workspace_bytes_ = 0;

  std::shared_ptr<Resident> resident_;
  DeviceBuffer list_rows_, codebook_, codes_, terms_;
  Lists lists_;
  DeviceBitmap excluded_;
  DeviceBuffer workspace_;
  PinnedBuffer queries_, bands_, probes_, results_;
  std::uint64_t rescored_ = 0;
};

}  // namespace

std::unique_ptr<backend::ListScanner> make_list_scanner(const backend::InvertedLists& lists,
                                                        backend::Source corpus, int ordinal,
                                                        const DeviceOptions& options) {
  return std::make_unique<ListScanner>(lists, std::move(corpus), ordinal, options);
}

}  // namespace hrxdb::gpu
