// Implements Points: puts the rows to cluster on a device, and samples them.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "backend/gpu/sizes.h"
#include "base/errors.h"
#include "base/mapped_file.h"
#include "base/random.h"
#include "base/unit_length.h"
#include "cluster/kmeans.h"
#include "kernels/contract/clustering.h"
#include "search/placement.h"
#include "store/corpus_impl.h"
#include "store/row_groups.h"

namespace hrxdb {
namespace {

Device device_with_room(const std::string& names, const Corpus& corpus, MemoryNeeds needs,
                        const DeviceOptions& options) {
  Device device = first_device(names, options);
  if (device.is_cpu()) return device;
  const bool is_given = options.memory_bytes != 0;
  const std::uint64_t budget =
      is_given ? options.memory_bytes : device.backend->free_bytes(device.ordinal) / 8 * 7;
  const std::uint64_t needed =
      gpu::least_assigner_bytes(corpus.dims(), needs.centroids) * (is_given ? needs.sharers : 1);
  const std::string work =
      fmt::format("finding {} centroid{}", needs.centroids, needs.centroids == 1 ? "" : "s");
  backend::expect_room(device.name, work, needed, budget, is_given);
  return device;
}

// Reading one row through a mapping would bring in up to megabytes around it.
void read_without_mapping(const Corpus::Impl& corpus, std::uint64_t number, float* values) {
  const Segment& segment = corpus.segment_of(number);
  RowBlock row = segment.values.slice(number - segment.first_row, 1);
  std::vector<std::byte> bytes(row.row_bytes());
  if (const MappedFile* file = std::exchange(row.file, nullptr)) {
    file->copy({row.data, bytes.size()}, bytes.data());
    row.data = bytes.data();
  }
  read_row(row, 0, values);
}

}  // namespace

Points::Points(Corpus rows, Metric measure, std::string device_name,
               std::unique_ptr<backend::Assigner> holder)
    : corpus{std::move(rows)}, metric{measure}, device{std::move(device_name)}, assigner{std::move(holder)} {
  const std::span squares = assigner->squares();
  for (std::size_t row = 0; row < squares.size(); ++row) {
    if (std::isnan(squares[row]) && !corpus.impl().skip_bad) {
      throw corpus.impl().bad_row_error(row, "every cluster");
    }
    usable_rows += kernels::has_score(metric, squares[row]) ? 1 : 0;
    longest_squares = std::max(longest_squares, squares[row]);
  }
}

std::vector<std::uint64_t> Points::sample(std::uint64_t count, std::uint64_t seed) const {
  count = std::min(count, usable_rows);
  const std::span squares = assigner->squares();
  const auto stratum_begin = [&](std::uint64_t i) {
    return i * (usable_rows / count) + i * (usable_rows % count) / count;
  };
  Random random{seed};
  std::vector<std::uint64_t> rows(count);
  for (std::uint64_t i = 0; i < count; ++i) {
    rows[i] = stratum_begin(i) + random.below(stratum_begin(i + 1) - stratum_begin(i));
  }
  if (usable_rows == corpus.rows()) return rows;

  // rows[i] is so far an index among the usable rows. Convert it to a row number.
  for (std::uint64_t row = 0, passed = 0, i = 0; i < count; ++row) {
    if (kernels::has_score(metric, squares[row]) && passed++ == rows[i]) rows[i++] = row;
  }
  return rows;
}

void Points::gather(std::span<const std::uint64_t> rows, std::span<float> values) const {
  if (has_budget) {
    for (std::size_t i = 0; i < rows.size(); ++i)
      read_without_mapping(corpus.impl(), rows[i], &values[i * corpus.dims()]);
  } else {
    corpus.gather(rows, values);
  }
  if (!kernels::is_cosine(metric)) return;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    scale_to_unit_length(values.subspan(i * corpus.dims(), corpus.dims()));
  }
}

Points place_points(Corpus corpus, Metric metric, MemoryNeeds needs, DeviceOptions options) {
  if (corpus.rows() == 0) throw data_error(corpus.name() + " has no rows to cluster");
  const Device device = with_cpu_fallback(
      options, repays_gpu(corpus, options),
      [&](const std::string& names) { return device_with_room(names, corpus, needs, options); });
  decode(row_groups(corpus.impl()), options.threads, options.memory_bytes);
  options.memory_bytes /= needs.sharers;
  auto assigner = device.backend->make_assigner(source_of(corpus), nullptr, metric, device.ordinal, options);
  Points points{std::move(corpus), metric, device.name, std::move(assigner)};
  points.has_budget = options.memory_bytes != 0;
  return points;
}

void expect_finite_scores(const Points& points, std::span<const float> scores) {
  const auto found = std::ranges::find(scores, kernels::kInfinity);
  if (found == scores.end()) return;
  throw data_error(
      fmt::format("{} is so far from every centroid that the square of its distance is too large for FP32",
                  points.corpus.impl().place(found - scores.begin())),
      "scale the rows down, or use `metric` cosine");
}

}  // namespace hrxdb
