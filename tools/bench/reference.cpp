// Implements the reference searches of check.h. They are brute force in FP64 and share no code with the
// kernels, but add in the same order, so that their scores match the kernels' bit for bit.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "bench/check.h"

namespace hrxdb::bench {
namespace {

// Element i goes to partial sum i mod kSums.
constexpr std::size_t kSums = 32;
// This many rows stay in the L1 cache while all queries are scored against them.
constexpr std::size_t kTileRows = 4;

enum class Term : std::uint8_t { kProduct, kSquaredDifference };

// As many elements as there are partial sums.
struct alignas(64) SumBlock {
  std::array<double, kSums> values{};
};
using Blocks = std::span<const SumBlock>;

// Σ term(a[i], b[i]), in the order that defines a score.
template <Term term>
[[gnu::always_inline]] inline double sum_terms(Blocks a, Blocks b) {
  using Four = double __attribute__((vector_size(4 * sizeof(double))));
  Four sums[kSums / 4] = {};
  for (std::size_t block = 0; block < a.size(); ++block) {
#pragma GCC unroll 8
    for (std::size_t j = 0; j < kSums / 4; ++j) {
      Four x;
      Four y;
      std::memcpy(&x, &a[block].values[4 * j], sizeof x);
      std::memcpy(&y, &b[block].values[4 * j], sizeof y);
      if constexpr (term == Term::kProduct) {
        sums[j] += x * y;  // The product of two FP32 values is exact, so this rounds as fma does.
      } else {
        const Four d = x - y;
        sums[j] = Four{std::fma(d[0], d[0], sums[j][0]), std::fma(d[1], d[1], sums[j][1]),
                       std::fma(d[2], d[2], sums[j][2]), std::fma(d[3], d[3], sums[j][3])};
      }
    }
  }
  const Four four = ((sums[0] + sums[4]) + (sums[2] + sums[6])) + ((sums[1] + sums[5]) + (sums[3] + sums[7]));
  return (four[0] + four[2]) + (four[1] + four[3]);
}

#ifdef __x86_64__
// Baseline x86-64 has narrow vectors, and calls the C library for each fma.
template <Term term>
[[gnu::target("avx2,fma")]] double sum_terms_avx2(Blocks a, Blocks b) {
  return sum_terms<term>(a, b);
}
#endif

template <Term term>
double sum(Blocks a, Blocks b) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return sum_terms_avx2<term>(a, b);
#endif
  return sum_terms<term>(a, b);
}

// One vector in FP64, padded with zeros.
struct Wide {
  std::vector<SumBlock> blocks;
  double squares = 0;
  std::vector<std::uint64_t> bits;  // For Hamming distances, used instead of the members above.

  void assign(std::span<const float> narrow, Metric metric) {
    if (metric == Metric::kHamming) {
      bits.assign((narrow.size() + 7) / 8, 0);
      for (std::size_t i = 0; i < narrow.size(); ++i) {
        // A query that is not bytes is refused later.
        const int byte = std::fabs(narrow[i]) < 256 ? static_cast<int>(narrow[i]) : 0;
        bits[i / 8] = bits[i / 8] << 8 | static_cast<std::uint8_t>(byte);
      }
      return;
    }
    blocks.resize((narrow.size() + kSums - 1) / kSums);
    for (std::size_t i = 0; i < narrow.size(); i += kSums) {
      std::copy_n(&narrow[i], std::min(kSums, narrow.size() - i), blocks[i / kSums].values.begin());
    }
    squares = sum<Term::kProduct>(blocks, blocks);
  }
};

std::vector<Wide> widen(std::span<const float> vectors, std::size_t dims, Metric metric) {
  std::vector<Wide> wide(vectors.size() / dims);
  for (std::size_t i = 0; i < wide.size(); ++i) wide[i].assign(vectors.subspan(i * dims, dims), metric);
  return wide;
}

// Not finite if either vector is not, or is zero under the cosine metrics.
double score(Metric metric, const Wide& query, const Wide& row) {
  if (metric == Metric::kHamming) {
    int differing = 0;
    for (std::size_t i = 0; i < row.bits.size(); ++i) differing += std::popcount(query.bits[i] ^ row.bits[i]);
    return differing;
  }
  if (metric == Metric::kL2 || metric == Metric::kL2Squared) {
    const double squares = sum<Term::kSquaredDifference>(query.blocks, row.blocks);
    return metric == Metric::kL2 ? std::sqrt(squares) : squares;
  }
  const double product = sum<Term::kProduct>(query.blocks, row.blocks);
  if (metric == Metric::kInnerProduct) return product;
  const double cosine = std::min(product / std::sqrt(query.squares * row.squares), 1.0);
  return metric == Metric::kCosine ? cosine : 1 - cosine;
}

double maxsim(std::span<const Wide> query, std::span<const Wide> document) {
  double total = 0;
  for (const Wide& asked : query) {
    double highest = -HUGE_VAL;
    for (const Wide& held : document)
      highest = std::max(highest, sum<Term::kProduct>(asked.blocks, held.blocks));
    total += highest;
  }
  return total;
}

// Keeps the best k of the hits offered to it that the rules allow.
class BestHits {
 public:
  explicit BestHits(const SearchOptions& options, std::span<const std::uint64_t> excluded_rows = {})
      : options_{&options},
        excluded_rows_{excluded_rows},
        before_{options.metric == Metric::kCosine || options.metric == Metric::kInnerProduct ||
                options.metric == Metric::kMaxSim} {}

  void offer(Hit hit) {
    if (hit.score < options_->bounds.min || hit.score > options_->bounds.max) return;
    if (heap_.size() == options_->k && !before_(hit, heap_.front())) return;
    if (std::ranges::count(excluded_rows_, hit.row) > 0) return;
    if (Hit* rival = of_same_group(hit)) {
      *rival = std::min(*rival, hit, before_);
      std::make_heap(heap_.begin(), heap_.end(), before_);
      return;
    }
    if (heap_.size() == options_->k) {
      std::pop_heap(heap_.begin(), heap_.end(), before_);
      heap_.pop_back();
    }
    heap_.push_back(hit);
    std::push_heap(heap_.begin(), heap_.end(), before_);
  }

  [[nodiscard]] HitList sorted() const {
    HitList hits = heap_;
    std::sort_heap(hits.begin(), hits.end(), before_);
    return hits;
  }

 private:
  struct Before {
    bool higher_is_better;
    bool operator()(const Hit& a, const Hit& b) const {
      return a.score == b.score ? a.row < b.row : (a.score > b.score) == higher_is_better;
    }
  };

  Hit* of_same_group(const Hit& hit) {
    const Groups& groups = options_->groups;
    if (!groups) return nullptr;
    const auto found =
        std::ranges::find(heap_, (*groups)[hit.row], [&](const Hit& held) { return (*groups)[held.row]; });
    return found == heap_.end() ? nullptr : &*found;
  }

  const SearchOptions* options_;
  std::span<const std::uint64_t> excluded_rows_;
  Before before_;
  HitList heap_;  // The worst hit is at the front.
};

void score_slice(const Corpus& corpus, Slice slice, std::span<const Wide> queries,
                 const SearchOptions& options, std::span<BestHits> best) {
  const std::size_t dims = corpus.dims();
  std::array<std::uint64_t, kTileRows> rows{};
  std::array<Wide, kTileRows> tile;
  std::vector<float> values(kTileRows * dims);
  for (std::uint64_t next = slice.begin; next < slice.end;) {
    std::size_t count = 0;
    for (; next < slice.end && count < kTileRows; ++next) {
      if (!options.excluded.contains(next)) rows[count++] = next;
    }
    corpus.gather(std::span{rows}.first(count), std::span{values}.first(count * dims));
    for (std::size_t i = 0; i < count; ++i) {
      tile[i].assign(std::span{values}.subspan(i * dims, dims), options.metric);
    }

    for (std::size_t query = 0; query < queries.size(); ++query) {
      for (std::size_t i = 0; i < count; ++i) {
        const double exact = score(options.metric, queries[query], tile[i]);
        // Adding zero turns -0 into 0.
        if (std::isfinite(exact)) best[query].offer({rows[i], static_cast<float>(exact) + 0.0F});
      }
    }
  }
}

}  // namespace

std::vector<HitList> reference_search(const Corpus& corpus, std::span<const float> queries,
                                      const SearchOptions& options, Parallel& parallel,
                                      std::span<const QueryRules> rules) {
  const std::vector<Wide> wide = widen(queries, corpus.dims(), options.metric);
  if (wide.empty()) return {};

  std::vector blank(wide.size(), BestHits{options});
  for (std::size_t query = 0; query < rules.size(); ++query) {
    blank[query] = BestHits{options, rules[query].excluded_rows};
  }
  std::vector best_by_thread(parallel.size(), blank);
  for_each_slice(parallel, corpus.rows(), corpus.dims(), [&](Slice slice, unsigned thread) {
    score_slice(corpus, slice, wide, options, best_by_thread[thread]);
  });

  std::vector<HitList> lists;
  for (std::size_t query = 0; query < wide.size(); ++query) {
    BestHits merged{options};
    for (const auto& best : best_by_thread) {
      for (const Hit& hit : best[query].sorted()) merged.offer(hit);
    }
    lists.push_back(merged.sorted());
  }
  return lists;
}

HitList reference_maxsim(const Corpus& documents, std::span<const float> query, const SearchOptions& options,
                         Parallel& parallel) {
  const std::vector<Wide> wide = widen(query, documents.dims(), options.metric);
  std::vector<double> scores(documents.rows());
  parallel.for_each(scores.size(), [&](std::size_t row, unsigned) {
    scores[row] = maxsim(wide, widen(documents.vectors_of(row), documents.dims(), options.metric));
  });

  BestHits best{options};
  for (std::size_t row = 0; row < scores.size(); ++row)
    best.offer({row, static_cast<float>(scores[row]) + 0.0F});
  return best.sorted();
}

}  // namespace hrxdb::bench
