// Each Chain operation allocates its outputs from a reusable stack of device buffers, and calls Primitives.
#include "backend/chain.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/errors.h"

namespace hrxdb::backend {
namespace {

using kernels::Scalar;

// Returns `array` with its data pointer replaced.
Array moved_to(const void* values, Array array) {
  array.values = values;
  return array;
}

}  // namespace

void* Chain::allocate_bytes(std::size_t bytes) {
  if (used_ == blocks_.size()) blocks_.emplace_back();
  Allocation& block = blocks_[used_];
  bytes = std::max<std::size_t>(bytes, 1);  // An Array with a null pointer would mean 0, 1, 2, ...
  if (block.bytes < bytes) {
    block = {};
    block = {device_->allocate(bytes), bytes};
  }
  ++used_;
  return block.memory.get();
}

Array Chain::put(const Array& on_host) {
  if (on_host.size > kMaxChainValues) {
    throw data_error(
        fmt::format("a column has {} values, but at most {} fit", on_host.size, kMaxChainValues));
  }
  if (device_->is_host() || on_host.values == nullptr) return on_host;
  void* values = allocate_like(on_host);
  device_->upload(values, on_host.values, on_host.size * bytes_of(on_host.type));
  return moved_to(values, on_host);
}

const std::uint64_t* Chain::put_words(std::span<const std::uint64_t> words) {
  return static_cast<const std::uint64_t*>(put(kernels::array_of(words)).values);
}

kernels::KeyBatch Chain::put(const kernels::KeyBatch& on_host) {
  const std::uint64_t words = on_host.valid != nullptr ? kernels::mask_words(on_host.keys.size) : 0;
  return {put(on_host.keys), put_words({on_host.valid, words}), on_host.first_row};
}

std::uint64_t Chain::length(const Array& array) {
  std::uint64_t count = array.size;
  if (array.count != nullptr) device_->download(&count, array.count, sizeof count);
  return std::min(count, array.size);
}

Array Chain::view(const Array& array) {
  const Array whole{array.values, array.type, length(array)};
  if (device_->is_host() || array.values == nullptr) return whole;
  const std::size_t bytes = whole.size * bytes_of(whole.type);
  void* on_host = views_.emplace_back(bytes / sizeof(std::uint64_t) + 1).data();
  device_->download(on_host, array.values, bytes);
  return moved_to(on_host, whole);
}

const std::uint64_t* Chain::mask(const Array& values, kernels::Predicate predicate) {
  auto* mask = allocate<std::uint64_t>(kernels::mask_words(values.size));
  device_->mask(values, predicate, mask);
  return mask;
}

Array Chain::scan(const Array& values, kernels::PrefixSum kind) {
  void* sums = allocate_like(values);
  device_->scan(values, kind, sums);
  return moved_to(sums, values);
}

Array Chain::compact(const Array& values, const std::uint64_t* mask) {
  void* kept = allocate_like(values);
  auto* count = allocate<std::uint64_t>(1);
  device_->compact(values, mask, kept, count);
  return {kept, values.type, values.size, count};
}

Array Chain::gather(const Array& values, const Array& places) {
  void* gathered = allocate_bytes(places.size * bytes_of(values.type));
  device_->gather(values, places, gathered);
  return {gathered, values.type, places.size, places.count};
}

Chain::Sorted Chain::sort(const Array& keys, SortOrder order, const std::optional<Array>& payload) {
  const kernels::Sort job{.keys = keys,
                          .payload = payload.value_or(Array{}),
                          .sorted_keys = allocate_like(keys),
                          .sorted_payload = payload ? allocate<std::uint32_t>(keys.size) : nullptr,
                          .key_bits = order.key_bits,
                          .descending = order.descending};
  device_->sort(job);
  return {moved_to(job.sorted_keys, keys),
          {job.sorted_payload, job.payload.type, payload ? keys.size : 0, keys.count}};
}

Chain::Runs Chain::run_length(const Array& values) {
  const kernels::RunOutputs runs{allocate_like(values), allocate<std::uint32_t>(values.size),
                                 allocate<std::uint64_t>(1)};
  device_->run_length(values, runs);
  return {{runs.values, values.type, values.size, runs.count},
          {runs.lengths, Scalar::kU32, values.size, runs.count}};
}

Array Chain::histogram(const Array& values, kernels::Bins bins) {
  auto* counts = allocate<std::uint64_t>(bins.count);
  device_->histogram(values, bins, counts);
  return {counts, Scalar::kU64, bins.count};
}

Array Chain::reduce(kernels::Reduction reduction, const Array& values) {
  auto* result = allocate<std::uint64_t>(1);
  device_->reduce({.reduction = reduction, .values = values, .results = result});
  return {result, Scalar::kU64, 1};
}

Array Chain::reduce(kernels::Reduction reduction, const Array& values, const Runs& runs) {
  auto* results = allocate<std::uint64_t>(runs.lengths.size);
  const kernels::Reduce job{reduction, values, scan(runs.lengths, kernels::PrefixSum::kInclusive), results};
  if (job.by_run()) device_->reduce(job);
  return {results, Scalar::kU64, runs.lengths.size, runs.lengths.count};
}

Array Chain::walsh_hadamard(const Array& matrix, std::uint32_t width, float scale) {
  auto* transformed = allocate<float>(matrix.size);
  device_->walsh_hadamard(
      {static_cast<const float*>(matrix.values), transformed, matrix.size / width, width, scale});
  return moved_to(transformed, matrix);
}

Chain::BuiltIndex Chain::index(std::span<const kernels::KeyBatch> batches, std::uint64_t capacity) {
  std::uint64_t keys = 0;
  for (const kernels::KeyBatch& batch : batches) keys += batch.keys.size;
  kernels::HashBuild build{.capacity = capacity != 0 ? capacity : kernels::capacity_for(keys)};
  auto* report = allocate<kernels::HashReport>(1);
  for (BuiltIndex index;; ++index.rebuilds) {
    build.slots = allocate<kernels::HashSlot>(kernels::slot_count(build.capacity));
    device_->build_table(batches, build, report);
    device_->download(&index.report, report, sizeof index.report);
    index.table = build.table();
    if (index.report.overflow == 0) return index;
    build.capacity = kernels::grown_capacity(build.capacity);
    --used_;
  }
}

Chain::Matches Chain::probe(kernels::HashTable table, const kernels::KeyBatch& batch) {
  auto* rows = allocate<std::uint64_t>(batch.keys.size);
  auto* count = allocate<std::uint64_t>(1);
  device_->probe(table, batch, rows, count);
  return {{rows, Scalar::kU64, batch.keys.size, batch.keys.count}, {count, Scalar::kU64, 1}};
}

}  // namespace hrxdb::backend
