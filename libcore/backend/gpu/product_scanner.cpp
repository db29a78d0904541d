// Searches an IVF-PQ index on a GPU. The rounds keep the rows with the best estimates, which are then scored
// exactly if the device holds the rows too.
#include <algorithm>
#include <numeric>
#include <utility>

#include "backend/gpu/backend.h"
#include "backend/gpu/index_budget.h"
#include "backend/gpu/list_rounds.h"
#include "backend/gpu/resident.h"
#include "backend/sub_batch.h"

namespace hrxdb::gpu {
namespace {

using backend::Batch;
using backend::HitLists;
using backend::ListBatch;
using kernels::kCodewords;

constexpr std::uint64_t kMaxWorkspaceBytes = std::uint64_t{2} << 30;
constexpr std::size_t kTaskQueries = 128;
constexpr std::uint32_t kWordLevels = sizeof(std::uint32_t);

std::uint32_t words_in_a_subspace(const backend::InvertedLists& lists, std::uint32_t dims) {
  return kernels::ceil_div(kernels::ceil_div(dims, lists.code_bytes), kWordLevels);
}

// As ProductCodes::codebook has it.
std::vector<std::uint32_t> codebook_words(const backend::InvertedLists& lists, std::uint32_t dims) {
  const std::size_t subspace_words = words_in_a_subspace(lists, dims);
  std::vector<std::uint32_t> words(lists.code_bytes * subspace_words * kCodewords);
  for (std::uint32_t subspace = 0; subspace < lists.code_bytes; ++subspace) {
    const std::size_t begin = kernels::subspace_begin(subspace, lists.code_bytes, dims);
    for (std::size_t i = 0; begin + i < kernels::subspace_begin(subspace + 1, lists.code_bytes, dims); ++i) {
      for (std::size_t code = 0; code < kCodewords; ++code) {
        const auto level = static_cast<std::int8_t>(lists.codebook[(begin + i) * kCodewords + code]);
        words[(subspace * subspace_words + i / kWordLevels) * kCodewords + code] |=
            std::uint32_t{static_cast<std::uint8_t>(level)} << 8 * (i % kWordLevels);
      }
    }
  }
  return words;
}

class GpuProductScanner final : public backend::ListScanner {
 public:
  GpuProductScanner(const backend::InvertedLists& lists, const backend::IndexedRows& corpus, int ordinal,
                    const DeviceOptions& options)
      : shape_{rows_shape(corpus.source)},
        budget_{lists, corpus, 0, ordinal, options},
        workspace_bytes_{
            std::clamp(budget_.bytes / 8, least_workspace_bytes(shape_.dims), kMaxWorkspaceBytes)},
        parallel_{options.threads},
        scanner_{ordinal, options, workspace_bytes_},
        rounds_{lists, scanner_},
        products_{copy_to(codes_, stream_, lists.codes), copy_to(terms_, stream_, lists.terms),
                  copy_to<std::uint32_t>(codebook_, stream_, codebook_words(lists, shape_.dims)),
                  lists.code_bytes, words_in_a_subspace(lists, shape_.dims)},
        loaded_{budget_.holds_rows ? corpus.load() : nullptr},
        resident_{loaded_ ? &values_of(*loaded_, options) : nullptr} {}

  [[nodiscard]] std::shared_ptr<backend::Resident> rows() const override { return loaded_; }

  void search(const ListBatch& batch, HitLists lists) override {
    std::vector<std::size_t> queries(batch.batch.count);
    std::iota(queries.begin(), queries.end(), 0);
    const std::vector<std::size_t> abandoned = search_all(Pace::kUsual, batch, batch.batch, queries, lists);
    std::span<const std::size_t> left = abandoned;
    search_again(batch.batch, abandoned, shape_.dims, lists, [&](const Batch& some, HitLists own) {
      search_all(Pace::kCareful, batch, some, std::exchange(left, left.subspan(some.count)), own);
    });
  }

  void report(SearchStats& stats) const override {
    scanner_.report(stats);
    stats.kernel = "ivf-pq";
    stats.bytes["index"] = rounds_.index_bytes() + codebook_.bytes() + codes_.bytes() + terms_.bytes();
    stats.bytes["workspace"] += rounds_.workspace_bytes() + nearest_.bytes();
    stats.rows_rescored += rescored_;
  }

 private:
  // `queries` says which of the whole batch's these are. Returns those that were abandoned.
  std::vector<std::size_t> search_all(Pace pace, const ListBatch& whole, const Batch& batch,
                                      std::span<const std::size_t> queries, HitLists lists) {
    const std::size_t most = ListRounds::most_queries(workspace_bytes_, whole.probes_each);
    std::vector<std::size_t> abandoned;
    for (std::size_t first = 0; first < batch.count;) {
      const Search search =
          queue_pass(pace, whole, batch.part(first, std::min(most, batch.count - first), shape_.dims),
                     queries.subspan(first));
      scanner_.collect(search, batch.metric, lists.from(first, batch.k));
      for (const std::size_t query : abandoned_queries(search, rescored_)) abandoned.push_back(first + query);
      first += search.query_count;
    }
    return abandoned;
  }

  // Queues the search of as many of the first queries as the workspace holds.
  Search queue_pass(Pace pace, const ListBatch& whole, const Batch& pass,
                    std::span<const std::size_t> queries) {
    const std::uint32_t code_bytes =
        kernels::round_up(products_.subspaces * products_.subspace_words * kWordLevels, kStepBytes);
    const EncodedRows decoded{.encoding = Encoding::kSketch8,
                              .row_bytes = code_bytes,
                              .query_bytes = code_bytes,
                              .code_length = kStepBytes};
    Search search =
        scanner_.lay_out(pass.count, whole.depth, {shape_, decoded, static_cast<double>(whole.depth)});
    scanner_.send(pass, 0, search);
    products_.excluded = scanner_.send(pass.excluded);
    rounds_.set_product_codes(products_);
    const Probing probing = send_probes(whole, queries.first(search.query_count));

    search.metric = pass.metric;
    search.range = {static_cast<std::uint32_t>(pass.rows.begin), static_cast<std::uint32_t>(pass.rows.end)};
    prepare_queries(stream_.enter(), search);
    encode_for_products(stream_.enter(), search, products_,
                        scales_.hold<kernels::QueryScale>(search.query_count));
    search.bands = nullptr;  // The states have them now, and they are no floors for estimates.
    rounds_.queue(search, probing, pace);
    if (resident_ != nullptr) {
      resident_->wait_for_tiles(resident_->tiles());
      search.rows = resident_->rows();
      search.k = static_cast<std::uint32_t>(pass.k);
    }
    scanner_.close(search);
    return search;
  }

  Probing send_probes(const ListBatch& whole, std::span<const std::size_t> queries) {
    const std::size_t count = queries.size() * whole.probes_each;
    auto* scales = scales_.hold<kernels::QueryScale>(queries.size());
    auto* probes = probes_.hold<Key>(count);
    parallel_.for_each(queries.size(), kTaskQueries, [&](std::size_t i, unsigned) {
      scales[i] = whole.scales[queries[i]];
      std::ranges::transform(
          whole.probes_of(queries[i]), probes + i * whole.probes_each, [](kernels::Probe probe) {
            return probe.list != kernels::kNoList ? kernels::make_key(probe.base, probe.list) : 0;
          });
    });
    Key* const nearest = nearest_.hold<Key>(count);
    stream_.upload(nearest, probes, count);
    return {nearest, static_cast<std::uint32_t>(whole.probes_each),
            static_cast<std::uint32_t>(queries.size())};
  }

  const Rows shape_;
  const IndexBudget budget_;
  const std::uint64_t workspace_bytes_;  // Choosing the lists takes as much again.
  const Parallel parallel_;
  HostScanner scanner_;
  const Stream& stream_ = scanner_.stream();
  ListRounds rounds_;
  DeviceBuffer codebook_, codes_, terms_, nearest_;
  PinnedBuffer probes_, scales_;
  ProductCodes products_;
  const std::shared_ptr<backend::Resident> loaded_;
  GpuResident* const resident_;
  std::uint64_t rescored_ = 0;
};

}  // namespace

std::unique_ptr<backend::ListScanner> GpuBackend::make_list_scanner(const backend::InvertedLists& lists,
                                                                    const backend::IndexedRows& corpus,
                                                                    int ordinal,
                                                                    const DeviceOptions& options) {
  if (lists.code_bytes == 0) return make_flat_scanner(lists, corpus, ordinal, options);
  return std::make_unique<GpuProductScanner>(lists, corpus, ordinal, options);
}

}  // namespace hrxdb::gpu
