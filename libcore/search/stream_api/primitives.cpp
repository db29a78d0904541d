// Implements GpuPrimitives of hrxdb/gpu.h: checks each call's arguments and passes them to the back end.
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <functional>
#include <vector>

#include "base/errors.h"
#include "base/names.h"
#include "kernels/cpu/predicate.h"
#include "search/reentrancy_guard.h"
#include "search/request.h"
#include "search/stream_api/impl.h"

namespace hrxdb {
namespace {

using kernels::Array;
using kernels::Scalar;

// The public types mirror those of the kernels, which the public API may not expose.
static_assert(static_cast<Scalar>(GpuScalar::kF64) == Scalar::kF64 &&
              static_cast<Scalar>(GpuScalar::kU64) == Scalar::kU64);
static_assert(static_cast<kernels::Comparison>(GpuComparison::kGreaterOrEqual) ==
              kernels::Comparison::kGreaterOrEqual);
static_assert(static_cast<kernels::Reduction>(GpuReduction::kArgMax) == kernels::Reduction::kArgMax);
static_assert(sizeof(GpuHashReport) == sizeof(kernels::HashReport));

Array checked(const GpuArray& given, std::string_view what) {
  const Array array{given.is_positions ? nullptr : given.values, static_cast<Scalar>(given.type), given.size,
                    given.count};
  expect_count(array.size, what);
  if (array.size != 0 && (!given.is_positions || is_float(array.type))) {
    expect_pointer(array.values, bytes_of(array.type), what);
  }
  return array;
}

Array integers(const GpuArray& given, std::string_view what) {
  const Array array = checked(given, what);
  if (is_float(array.type)) {
    throw usage_error(fmt::format("the {} are floats, but integers are expected", what));
  }
  return array;
}

Array narrow(Array array, std::string_view what) {
  if (bytes_of(array.type) != 4) {
    throw usage_error(fmt::format("the {} have 64 bits each, but 32 are expected", what));
  }
  return array;
}

// Checks the pointer to an output that has the type and size of `like`.
void expect_room(const void* output, const Array& like, std::string_view what) {
  if (like.size != 0) expect_pointer(output, bytes_of(like.type), what);
}

void expect_words(const void* words, std::uint64_t count, std::string_view what) {
  expect_room(words, {.type = Scalar::kU64, .size = count}, what);
}

GpuMatrix floats(const GpuMatrix& given, std::string_view what) {
  if (given.dtype != DType::kF32) {
    throw usage_error(fmt::format("the {} are {}, but f32 is expected", what, name_of(given.dtype)));
  }
  return hrxdb::checked(given, what);
}

kernels::KeyBatch checked(const GpuKeys& batch) {
  return {integers(batch.keys, "keys"), batch.valid, batch.first_row};
}

kernels::HashBuild checked(const GpuHashTable& table) {
  expect_pointer(table.memory, alignof(kernels::HashSlot), "hash table");
  if (table.capacity == 0) {
    throw usage_error("the hash table has a capacity of 0, but at least 1 is expected");
  }
  expect_count(table.capacity, "slots in the hash table", kMaxGpuRoom);
  return {static_cast<kernels::HashSlot*>(table.memory), table.capacity};
}

}  // namespace

std::uint64_t GpuHashTable::capacity_for(std::uint64_t key_count) {
  expect_count(key_count, "keys", kMaxGpuRoom);
  return kernels::capacity_for(key_count);
}

std::size_t GpuHashTable::bytes_for(std::uint64_t capacity) {
  expect_count(capacity, "slots in the hash table", kMaxGpuRoom);
  return kernels::slot_count(capacity) * sizeof(kernels::HashSlot);
}

struct GpuPrimitives::Impl {
  // Calls work(*device) on the stream. std::cref keeps std::function from allocating.
  template <typename Work>
  void on(GpuStream stream, const Work& work) {
    const ReentrancyGuard guard{is_busy};
    const auto call = [&] { work(*device); };
    device->on(stream, std::cref(call));
  }

  void scan(const GpuArray& values, kernels::PrefixSum kind, void* sums, GpuStream stream) {
    const Array array = integers(values, "values to scan");
    expect_room(array.values, array, "values to scan");
    expect_room(sums, array, "sums");
    on(stream, [&](auto& gpu) { gpu.scan(array, kind, sums); });
  }

  void reduce(GpuReduction reduction, const GpuArray& values, const Array& run_ends, void* results,
              GpuStream stream) {
    const Array array =
        reduction == GpuReduction::kSum ? integers(values, "values to sum") : checked(values, "values");
    const kernels::Reduce job{static_cast<kernels::Reduction>(reduction), array, run_ends,
                              static_cast<std::uint64_t*>(results)};
    expect_words(results, 1, "results");
    on(stream, [&](auto& gpu) {
      gpu.reduce(job);
      if (reduction == GpuReduction::kMin || reduction == GpuReduction::kMax) {
        gpu.widen_ranks(job.results, job.by_run() ? run_ends.size : 1, array.type);
      }
    });
  }

  Gpu owner;
  std::unique_ptr<backend::StreamPrimitives> device;
  std::vector<kernels::KeyBatch> batches;  // Reused to avoid allocating.
  bool is_busy = false;
};

GpuPrimitives::GpuPrimitives(const Gpu& gpu)
    : impl_{std::make_unique<Impl>(Impl{gpu, gpu.impl().api->make_primitives()})} {}

GpuPrimitives::GpuPrimitives(GpuPrimitives&&) noexcept = default;
GpuPrimitives& GpuPrimitives::operator=(GpuPrimitives&&) noexcept = default;
GpuPrimitives::~GpuPrimitives() = default;

void GpuPrimitives::reserve(std::uint64_t values) {
  expect_count(values, "values");
  const ReentrancyGuard guard{impl_->is_busy};
  impl_->device->reserve(values);
}

void GpuPrimitives::reserve_top_k(std::size_t rows, std::uint64_t k) {
  expect_count(rows, "rows of scores");
  expect_count(k, "hits in a list");
  const ReentrancyGuard guard{impl_->is_busy};
  impl_->device->reserve_top_k(rows, static_cast<std::uint32_t>(k));
}

void GpuPrimitives::top_k(const GpuMatrix& scores, std::uint64_t k, GpuResults& results, GpuStream stream) {
  check_k(k);
  const GpuMatrix matrix = floats(scores, "scores");
  expect_count(matrix.columns, "scores in a row");
  expect_same_gpu(impl_->owner, results.impl().gpu, "results");
  results.impl().fill(matrix.rows, std::min<std::uint64_t>(k, matrix.columns), stream, [&](const auto& hits) {
    impl_->on(stream, [&](auto& gpu) { gpu.top_k(matrix, hits); });
  });
}

void GpuPrimitives::mask(const GpuArray& values, GpuComparison comparison, long double number,
                         std::uint64_t* mask, GpuStream stream) {
  const Array array = checked(values, "values");
  expect_words(mask, array.size, "mask");
  const kernels::Predicate predicate =
      predicate_for(array.type, static_cast<kernels::Comparison>(comparison), number);
  impl_->on(stream, [&](auto& gpu) { gpu.mask(array, predicate, mask); });
}

void GpuPrimitives::compact(const GpuArray& values, const std::uint64_t* mask, void* kept,
                            std::uint64_t* count, GpuStream stream) {
  const Array array = checked(values, "values");
  expect_words(mask, array.size, "mask");
  expect_room(kept, array, "kept values");
  expect_words(count, 1, "count");
  impl_->on(stream, [&](auto& gpu) { gpu.compact(array, mask, kept, count); });
}

void GpuPrimitives::gather(const GpuArray& values, const GpuArray& places, void* gathered, GpuStream stream) {
  const Array array = checked(values, "values");
  const Array wanted = narrow(integers(places, "places"), "places");
  expect_room(gathered, {.type = array.type, .size = wanted.size}, "gathered values");
  impl_->on(stream, [&](auto& gpu) { gpu.gather(array, wanted, gathered); });
}

void GpuPrimitives::inclusive_scan(const GpuArray& values, void* sums, GpuStream stream) {
  impl_->scan(values, kernels::PrefixSum::kInclusive, sums, stream);
}

void GpuPrimitives::exclusive_scan(const GpuArray& values, void* sums, GpuStream stream) {
  impl_->scan(values, kernels::PrefixSum::kExclusive, sums, stream);
}

void GpuPrimitives::sort(const GpuSort& job, GpuStream stream) {
  const kernels::Sort given{
      .keys = checked(job.keys, "keys"),
      .payload = narrow(checked(job.payload, "values of the payload"), "values of the payload"),
      .sorted_keys = job.sorted_keys,
      .sorted_payload = static_cast<std::uint32_t*>(job.sorted_payload),
      .descending = job.descending};
  if (given.payload.size != (job.sorted_payload != nullptr ? given.keys.size : 0)) {
    throw usage_error(
        fmt::format("the payload has {} values, but one for each of the {} keys and a place for them, or "
                    "neither, is expected",
                    given.payload.size, given.keys.size));
  }
  expect_room(job.sorted_keys, given.keys, "sorted keys");
  expect_room(job.sorted_payload, given.payload, "sorted payload");
  impl_->on(stream, [&](auto& gpu) { gpu.sort(given); });
}

void GpuPrimitives::run_length(const GpuArray& values, void* run_values, std::uint32_t* lengths,
                               std::uint64_t* count, GpuStream stream) {
  const Array array = checked(values, "values");
  expect_room(run_values, array, "runs' values");
  expect_room(lengths, {.size = array.size}, "runs' lengths");
  expect_words(count, 1, "count");
  impl_->on(stream, [&](auto& gpu) { gpu.run_length(array, {run_values, lengths, count}); });
}

void GpuPrimitives::histogram(const GpuArray& values, std::uint32_t bins, std::uint64_t* counts,
                              GpuStream stream) {
  const Array array = integers(values, "values to count");
  expect_words(counts, bins, "counts");
  impl_->on(stream, [&](auto& gpu) { gpu.histogram(array, {bins}, counts); });
}

void GpuPrimitives::histogram(const GpuArray& values, const GpuArray& edges, std::uint64_t* counts,
                              GpuStream stream) {
  const Array array = checked(values, "values");
  const Array between = checked(edges, "edges");
  if (between.type != array.type || between.size < 2 || between.count != nullptr) {
    throw usage_error("a histogram takes two or more edges, of the values' type and with no count");
  }
  expect_words(counts, 1, "counts");
  impl_->on(stream, [&](auto& gpu) { gpu.histogram_between(array, between, counts); });
}

void GpuPrimitives::reduce(GpuReduction reduction, const GpuArray& values, void* result, GpuStream stream) {
  impl_->reduce(reduction, values, {}, result, stream);
}

void GpuPrimitives::reduce(GpuReduction reduction, const GpuArray& values, const GpuArray& run_ends,
                           void* results, GpuStream stream) {
  const Array ends = narrow(integers(run_ends, "ends of the runs"), "ends of the runs");
  if (ends.size != 0) impl_->reduce(reduction, values, ends, results, stream);
}

void GpuPrimitives::walsh_hadamard(const GpuMatrix& values, float scale, float* transformed,
                                   GpuStream stream) {
  const GpuMatrix matrix = floats(values, "values to transform");
  if (!std::has_single_bit(matrix.columns) || matrix.stride_bytes != matrix.columns * sizeof(float)) {
    throw usage_error(fmt::format(
        "the rows to transform have {} values in {} bytes, but a power of two with no gap is expected",
        matrix.columns, matrix.stride_bytes));
  }
  expect_count(matrix.rows, "rows to transform");
  expect_count(matrix.rows * matrix.columns, "values to transform");
  expect_room(transformed, {.size = matrix.rows}, "transformed values");
  const kernels::WalshHadamard job{static_cast<const float*>(matrix.values), transformed, matrix.rows,
                                   matrix.columns, scale};
  impl_->on(stream, [&](auto& gpu) { gpu.walsh_hadamard(job); });
}

void GpuPrimitives::build_table(std::span<const GpuKeys> batches, const GpuHashTable& table,
                                GpuHashReport* report, GpuStream stream) {
  const kernels::HashBuild build = checked(table);
  expect_words(report, 1, "report");
  impl_->on(stream, [&](auto& gpu) {
    impl_->batches.clear();
    for (const GpuKeys& batch : batches) impl_->batches.push_back(checked(batch));
    gpu.build_table(impl_->batches, build, reinterpret_cast<kernels::HashReport*>(report));
  });
}

void GpuPrimitives::probe(const GpuHashTable& table, const GpuKeys& batch, std::uint64_t* rows,
                          std::uint64_t* matches, GpuStream stream) {
  const kernels::HashBuild build = checked(table);
  const kernels::KeyBatch keys = checked(batch);
  expect_words(rows, keys.keys.size, "rows");
  expect_words(matches, 1, "count");
  impl_->on(stream, [&](auto& gpu) { gpu.probe(build.table(), keys, rows, matches); });
}

}  // namespace hrxdb
