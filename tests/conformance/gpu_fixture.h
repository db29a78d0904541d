// What the tests of hrxdb/gpu.h share. They run without the vendor's runtime, and so on the default stream.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "conformance/trial.h"
#include "hrxdb/gpu.h"
#include "search/stream_api/impl.h"

namespace conformance {

using hrxdb::Gpu;
using hrxdb::GpuCorpus;
using hrxdb::GpuMatrix;
using hrxdb::GpuResults;
using hrxdb::GpuSearcher;

// Calls test(gpu, options) for each variant of a GPU.
template <typename Test>
void for_each_gpu_variant(const Test& test) {
  for (const Variant& variant : variants()) {
    if (variant.device == "cpu") continue;
    CAPTURE(variant.name());
    test(Gpu{variant.device},
         hrxdb::GpuSearcherOptions{.sketch = variant.options().sketch, .schedule = variant.schedule});
  }
}

template <typename Test>
void for_each_gpu(const Test& test) {
  std::set<std::string> seen;
  for_each_gpu_variant([&](const Gpu& gpu, const hrxdb::GpuSearcherOptions&) {
    if (seen.insert(gpu.name()).second) test(gpu);
  });
}

// After all the work on the default stream.
template <typename T>
std::vector<T> fetch(const Gpu& gpu, const T* values, std::size_t count) {
  hrxdb::backend::StreamApi& api = *gpu.impl().api;
  const std::shared_ptr<void> done = api.make_event();
  api.record(done.get(), nullptr);
  std::vector<T> fetched(count);
  api.download(fetched.data(), values, count * sizeof(T), done.get());
  return fetched;
}

template <typename T>
struct OnGpu {
  OnGpu(const Gpu& on, std::size_t count)
      : gpu{on}, size{count}, memory{gpu.impl().api->allocate(count * sizeof(T))} {}
  OnGpu(const Gpu& on, const std::vector<T>& values) : OnGpu{on, values.size()} {
    gpu.impl().api->upload(data(), values.data(), size * sizeof(T), nullptr);
  }

  [[nodiscard]] T* data() const { return static_cast<T*>(memory.get()); }
  [[nodiscard]] hrxdb::GpuArray array() const { return hrxdb::GpuArray::of(data(), size); }
  [[nodiscard]] std::vector<T> first(std::size_t count) const { return fetch(gpu, data(), count); }
  [[nodiscard]] std::vector<T> all() const { return first(size); }

  Gpu gpu;
  std::size_t size;
  std::shared_ptr<void> memory;
};

// Each row is followed by `gap` values, which are `filler`.
struct MatrixOnGpu {
  MatrixOnGpu(const Gpu& gpu, const Matrix& rows, DType dtype = DType::kF32, std::uint32_t gap = 0,
              float filler = 0)
      : bytes{gpu, spread(rows, dtype, gap, filler)},
        matrix{bytes.data(), dtype, rows.rows(), rows.dims,
               gap == 0 ? 0 : (rows.dims + gap) * hrxdb::value_bytes(dtype)} {}

  static std::vector<char> spread(const Matrix& rows, DType dtype, std::uint32_t gap, float filler) {
    Matrix wide = constant(rows.rows(), rows.dims + gap, filler);
    for (std::size_t row = 0; row < rows.rows(); ++row)
      std::ranges::copy(rows.row(row), wide.row(row).begin());
    const std::string encoded = fixture::encode(wide.values, dtype);
    return {encoded.begin(), encoded.end()};
  }

  OnGpu<char> bytes;
  GpuMatrix matrix;
};

inline GpuCorpus adopted(const Gpu& gpu, const Matrix& rows) {
  const MatrixOnGpu buffer{gpu, rows, DType::kF16, (8 - rows.dims % 8) % 8};
  return GpuCorpus::adopt(gpu, buffer.matrix, nullptr, buffer.bytes.memory);
}

// Compares every list with the oracle's, and checks how it is padded.
inline void check_hits(const Gpu& gpu, const GpuResults& found, const Matrix& queries, const Matrix& rows,
                       const hrxdb::SearchOptions& options) {
  hrxdb::Results results;
  found.download(results);
  const hrxdb::GpuHits hits = found.hits();
  REQUIRE(results.size() == queries.rows());
  REQUIRE(hits.width == std::min<std::uint64_t>(options.k, rows.rows()));
  const std::vector all_rows = fetch(gpu, hits.rows, hits.queries * hits.width);
  for (std::size_t query = 0; query < queries.rows(); ++query) {
    CAPTURE(query);
    const bool valid = oracle::is_valid(options.metric, queries.row(query));
    const Hits expected =
        valid ? oracle::hits(oracle::scores(options.metric, queries.row(query), rows), options, {}) : Hits{};
    CHECK(results.error(query).empty() == valid);
    CHECK(difference(results.hits(query), expected) == "");
    const std::span list = std::span{all_rows}.subspan(query * hits.width, hits.width);
    CHECK(std::ranges::count(list, hrxdb::kNoRow) == hits.width - expected.size());
  }
}

inline void check_gpu_search(GpuSearcher& searcher, const Matrix& queries, const Matrix& rows,
                             const hrxdb::SearchOptions& options) {
  const Gpu& gpu = searcher.corpus().gpu();
  const MatrixOnGpu sent{gpu, queries, options.metric == Metric::kHamming ? DType::kU8 : DType::kF32};
  hrxdb::GpuRowSet excluded{gpu, rows.rows()};
  excluded.assign(options.excluded, nullptr);
  GpuResults results{gpu};
  searcher.search(sent.matrix,
                  {options.metric, options.k, options.excluded.bitmap() ? &excluded : nullptr, options.rows,
                   options.bounds},
                  results, nullptr);
  check_hits(gpu, results, queries, rows, options);
}

// While one lives, an emulator refuses to allocate or to be waited for. Any GPU must end with no more memory.
class Undisturbed {
 public:
  explicit Undisturbed(const Gpu& gpu) : gpu_{gpu} { ::setenv("HRXDB_EMULATOR_FAULT", "busy", 1); }
  Undisturbed(const Undisturbed&) = delete;
  Undisturbed& operator=(const Undisturbed&) = delete;
  ~Undisturbed() {
    ::unsetenv("HRXDB_EMULATOR_FAULT");
    CHECK(gpu_.used_bytes() == bytes_);
  }

 private:
  Gpu gpu_;
  std::uint64_t bytes_ = gpu_.used_bytes();
};

}  // namespace conformance
