// Searches a binary index: encodes each query as a sign code, finds candidates by Hamming distance, and
// reranks them exactly.
#include <algorithm>
#include <cmath>
#include <vector>

#include "backend/bounded_reranker.h"
#include "base/aligned_buffer.h"
#include "base/stopwatch.h"
#include "index/binary/code_scanner.h"
#include "index/binary/sections.h"
#include "index/binary/sign_encoder.h"
#include "search/placement.h"

namespace hrxdb::index::binary {
namespace {

using backend::Batch;
using backend::HitLists;

constexpr std::uint64_t kCandidateBytes = 64 << 20;  // The candidates of one scan may take this much.
constexpr std::size_t kEncodeTaskQueries = 64;

class BinaryEngine final : public IndexEngine {
 public:
  BinaryEngine(const File& index, const Corpus& corpus, const DeviceOptions& options)
      : IndexEngine{index, options.device,
                    place(corpus, {.device = "cpu",
                                   .threads = options.threads,
                                   .memory_bytes = options.memory_bytes,
                                   .warn = options.warn})
                        .engine},
        sections_{file()},
        candidate_bytes_{options.memory_bytes != 0 ? std::min(options.memory_bytes / 4, kCandidateBytes)
                                                   : kCandidateBytes},
        parallel_{options.threads},
        scanner_{sections_.codes, options},
        reranker_{
            backend::BoundedReranker::make(source_of(corpus), sections_.axis, sections_.sketch, options)} {}

  [[nodiscard]] std::size_t preferred_batch() const override { return scanner_.preferred_batch(); }

  void report(SearchStats& stats) const override {
    inner().report(stats);
    const std::uint64_t rescored = stats.rows_rescored + rows_rescored_;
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
      inner().search(batch, lists);
      return;
    }
    const std::size_t most = std::max<std::uint64_t>(candidate_bytes_ / sizeof(Hit) / depth, 1);
    const std::size_t step = kernels::ceil_div(batch.count, kernels::ceil_div(batch.count, most));
    batch.for_each_part(step, file().dims(), [&](const Batch& part, std::size_t first) {
      const Stopwatch scan_watch;
      const HitLists candidates = find_candidates(part, depth);
      scan_seconds_ += scan_watch.seconds();
      const Stopwatch rerank_watch;
      rows_rescored_ += reranker_->rerank(part, candidates, depth, lists.from(first, batch.k));
      rerank_seconds_ += rerank_watch.seconds();
    });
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

  // Adds the rows that have no score to `excluded`, so that they do not displace real candidates.
  RowSet with_unscored(const RowSet& excluded) {
    const backend::RowStats row_stats = file().row_stats();
    if (row_stats.bad_rows == 0 && (row_stats.zero_rows == 0 || !kernels::is_cosine(file().metric()))) {
      return excluded;
    }
    if (ineligible_.bitmap() && excluded.bitmap() == excluded_.bitmap()) return ineligible_;

    excluded_ = excluded;
    return ineligible_ =
               excluded | RowSet::from_bitmap({sections_.unscored.begin(), sections_.unscored.end()});
  }

  const BinarySections sections_;
  const std::uint64_t candidate_bytes_;
  const kernels::cpu::Kernels& kernels_ = *kernels::cpu::supported_kernels().front();
  Parallel parallel_;
  CodeScanner scanner_;
  const std::unique_ptr<backend::BoundedReranker> reranker_;

  RowSet excluded_;  // The argument from which ineligible_ was last computed.
  RowSet ineligible_;
  std::vector<float> codes_;
  AlignedBuffer<Hit> candidates_;
  std::vector<std::uint64_t> counts_;
  std::uint64_t rows_rescored_ = 0;
  double scan_seconds_ = 0;
  double rerank_seconds_ = 0;
};

}  // namespace

// Takes the fourth root by sqrt twice, which gives the same result on every platform; pow might not.
std::uint64_t default_rerank(std::uint64_t rows, std::uint64_t k) {
  return std::max(10 * k, static_cast<std::uint64_t>(20 * std::sqrt(std::sqrt(static_cast<double>(rows)))));
}

std::unique_ptr<IndexEngine> make_engine(const File& file, const Corpus& corpus,
                                         const DeviceOptions& options) {
  return std::make_unique<BinaryEngine>(file, corpus, options);
}

}  // namespace hrxdb::index::binary
