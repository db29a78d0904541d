#include "index/binary/cascade.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "base/aligned_buffer.h"
#include "base/stopwatch.h"
#include "index/binary/code_scanner.h"
#include "index/binary/reranker.h"
#include "index/binary/sign_encoder.h"
#include "search/placement.h"

namespace hrxdb::index::binary {
namespace {

using backend::Batch;
using backend::HitLists;

constexpr std::uint64_t kCandidateBytes = 64 << 20;  // For the queries that are scanned together.
constexpr std::size_t kEncodeTaskQueries = 64;

DeviceOptions on_the_cpu(const DeviceOptions& options) {
  return {.device = "cpu",
          .threads = options.threads,
          .memory_bytes = options.memory_bytes,
          .warn = options.warn};
}

class Cascade final : public IndexEngine {
 public:
  Cascade(const File& index, const Corpus& corpus, const DeviceOptions& options)
      : IndexEngine{index, options.device, place(corpus, on_the_cpu(options)).engine},
        sections_{file()},
        candidate_bytes_{options.memory_bytes != 0 ? std::min(options.memory_bytes / 4, kCandidateBytes)
                                                   : kCandidateBytes},
        parallel_{options.threads},
        scanner_{sections_.codes, options},
        reranker_{sections_, corpus, options, parallel_} {}

  [[nodiscard]] std::size_t preferred_batch() const override { return scanner_.preferred_batch(); }

  void report(SearchStats& stats) const override {
    exact().report(stats);
    const std::uint64_t rescored = stats.rows_rescored + reranker_.rows_rescored();
    scanner_.report(stats);
    stats.rows_rescored = rescored;
    stats.seconds["scan"] = scan_seconds_;
    stats.seconds["rerank"] = rerank_seconds_;
  }

 private:
  [[nodiscard]] Effort settle(Effort effort, std::uint64_t k) const override {
    return {.rerank = std::max(effort.rerank != 0 ? effort.rerank : default_rerank(file().rows(), k), k)};
  }

  [[nodiscard]] bool can_widen(Effort effort) const override {
    return effort.rerank < file().rows() / kWidening;
  }

  void search_index(const Batch& batch, Effort effort, HitLists lists) override {
    const std::uint64_t depth = effort.rerank;
    if (depth >= batch.rows.size()) {
      exact().search(batch, lists);
      return;
    }
    const std::size_t most = std::max<std::uint64_t>(candidate_bytes_ / sizeof(Hit) / depth, 1);
    const std::size_t step = kernels::ceil_div(batch.count, kernels::ceil_div(batch.count, most));
    for (std::size_t first = 0; first < batch.count; first += step) {
      const Batch part = batch.part(first, std::min(step, batch.count - first), file().dims());
      const Stopwatch scan_watch;
      const HitLists candidates = find_candidates(part, depth);
      scan_seconds_ += scan_watch.seconds();
      const Stopwatch rerank_watch;
      reranker_.rerank(part, candidates, depth, lists.from(first, batch.k));
      rerank_seconds_ += rerank_watch.seconds();
    }
  }

  HitLists find_candidates(const Batch& batch, std::uint64_t depth) {
    encode(batch);
    candidates_.reserve(batch.count * depth);
    counts_.resize(batch.count);
    const HitLists candidates{{candidates_.data(), batch.count * depth}, counts_};
    scanner_.engine_for(batch.count)
        .search(
            {codes_.data(), batch.count, Metric::kHamming, depth, with_unscored(batch.excluded), batch.rows},
            candidates);
    return candidates;
  }

  void encode(const Batch& batch) {
    const std::uint32_t code_bytes = sections_.codes.dims;
    const RowBlock queries{reinterpret_cast<const std::byte*>(batch.queries), batch.count, file().dims(),
                           DType::kF32, file().dims() * sizeof(float)};
    codes_.resize(batch.count * code_bytes);
    parallel_.for_each_slice(batch.count, kEncodeTaskQueries, [&](Slice slice, unsigned) {
      SignEncoder encoder{kernels_, sections_.axis, file().manifest().seed, code_bytes};
      for (std::size_t query = slice.begin; query < slice.end; ++query) {
        std::ranges::copy(encoder.encode(queries, query), &codes_[query * code_bytes]);
      }
    });
  }

  // Rows without a score must not take the places of candidates.
  RowSet with_unscored(const RowSet& excluded) {
    const backend::Census census = file().census();
    if (census.bad_rows == 0 && (census.zero_rows == 0 || !kernels::is_cosine(file().metric()))) {
      return excluded;
    }
    if (ineligible_.bitmap() && excluded.bitmap() == excluded_.bitmap()) return ineligible_;

    excluded_ = excluded;
    return ineligible_ =
               excluded | RowSet::from_bitmap({sections_.unscored.begin(), sections_.unscored.end()});
  }

  const Sections sections_;
  const std::uint64_t candidate_bytes_;
  const kernels::cpu::Kernels& kernels_ = *kernels::cpu::supported_kernels().front();
  Parallel parallel_;
  CodeScanner scanner_;
  Reranker reranker_;

  RowSet excluded_;  // The latest.
  RowSet ineligible_;
  std::vector<float> codes_;
  AlignedBuffer<Hit> candidates_;
  std::vector<std::uint64_t> counts_;
  double scan_seconds_ = 0;
  double rerank_seconds_ = 0;
};

}  // namespace

// Square roots are the same everywhere, which powers need not be.
std::uint64_t default_rerank(std::uint64_t rows, std::uint64_t k) {
  return std::max(10 * k, static_cast<std::uint64_t>(20 * std::sqrt(std::sqrt(static_cast<double>(rows)))));
}

std::unique_ptr<IndexEngine> make_cascade(const File& file, const Corpus& corpus,
                                          const DeviceOptions& options) {
  return std::make_unique<Cascade>(file, corpus, options);
}

}  // namespace hrxdb::index::binary
