// Implements gpu_rows.h on hrxdb/gpu.h.
#include "python/native/gpu_rows.h"

#include <fmt/core.h>

#include "base/errors.h"
#include "python/native/options.h"

namespace hrxdb::python {
namespace {

std::string device_of(const AnyArray& array) {
  return fmt::format("{}:{}", array.device_type() == nb::device::rocm::value ? "hip" : "cuda",
                     array.device_id());
}

// The package has made the array a matrix without gaps.
GpuMatrix matrix_of(const AnyArray& array) {
  return {array.data(), dtype_of(array).value(), array.shape(0), static_cast<std::uint32_t>(array.shape(1)),
          array.shape(1) * array.itemsize()};
}

GpuStream stream_at(std::uintptr_t address) {
  return reinterpret_cast<GpuStream>(address);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace

GpuRows::GpuRows(const AnyArray& padded, std::uint32_t dims, std::uintptr_t stream, const nb::dict& given)
    : device_type_{padded.device_type()}, gpu_{device_of(padded)} {
  Keywords keywords{given};
  const DeviceOptions device = device_options(keywords);
  Call call{keywords, warnings_};
  keywords.finish();
  GpuMatrix rows = matrix_of(padded);
  rows.columns = dims;
  const auto owner = std::make_shared<AnyArray>(padded);
  call.run_here([&] {
    searcher_.emplace(
        GpuCorpus::adopt(gpu_, rows, stream_at(stream), owner),
        GpuSearcherOptions{.sketch = device.sketch,
                           .workspace_bytes = device.memory_bytes,
                           .schedule = device.schedule,
                           .warn = [this](const std::string& message) { warnings_->add(message); }});
  });
}

nb::tuple GpuRows::search(nb::pointer_and_handle<GpuRows> self, const AnyArray& queries,
                          std::uintptr_t stream, const nb::dict& given) {
  GpuRows& own = *self.p;
  Keywords keywords{given};
  JobOptions job;
  take_scoring(keywords, job);
  GpuSearchOptions options{
      .metric = job.metric.value_or(Metric::kCosine),
      .bounds = {job.min_score.value_or(ScoreBounds{}.min), job.max_score.value_or(ScoreBounds{}.max)}};
  if (const auto k = keywords.take("k")) options.k = k->count(1, INT64_MAX);
  if (const auto rows = keywords.take("rows")) options.rows = rows->range();
  Call call{keywords, own.warnings_};
  keywords.finish();
  CallbackSink<Answer> nowhere{{}};
  check_job(JobKind::kSearch, job, nowhere);
  call.run_here(
      [&] { own.searcher_.value().search(matrix_of(queries), options, own.results_, stream_at(stream)); });

  const GpuHits hits = own.results_.hits();
  const auto view = [&]<typename Number>(Number, const void* values,
                                         std::initializer_list<std::size_t> shape) {
    return nb::ndarray<nb::array_api>{
        const_cast<void*>(values), shape, self.h, {}, nb::dtype<Number>(), own.device_type_,
        own.gpu_.ordinal()}
        .cast();
  };
  return nb::make_tuple(view(float{}, hits.scores, {hits.queries, hits.width}),
                        view(std::int64_t{}, hits.rows, {hits.queries, hits.width}),
                        view(std::int64_t{}, hits.counts, {hits.queries}),
                        view(std::int32_t{}, hits.statuses, {hits.queries}));
}

void GpuRows::raise_error(std::uint64_t first) {
  Results results;
  results_.download(results);
  for (std::size_t query = 0; query < results.size(); ++query) {
    if (!results.error(query).empty())
      throw data_error(fmt::format("the queries: row {}: {}", first + query, results.error(query)));
  }
}

}  // namespace hrxdb::python
