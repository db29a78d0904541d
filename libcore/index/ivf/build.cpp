// Builds an IVF index, flat or with product quantisation:
//
//   sample ─▶ k-means ─▶ every row's list ─▶ sample of residuals ─▶ codewords ─▶ every row's codes
//
// The constants here affect the bytes of an index, so none may depend on the device or its memory budget.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <functional>
#include <mutex>
#include <numeric>
#include <utility>

#include "backend/backend.h"
#include "base/aligned_buffer.h"
#include "base/errors.h"
#include "base/random.h"
#include "cluster/kmeans.h"
#include "index/ivf/product_quantiser.h"
#include "index/ivf/sections.h"

namespace hrxdb::index::ivf {
namespace {

using kernels::ceil_div;
using kernels::kListGroupRows;

constexpr std::uint32_t kRounds = 15;
constexpr std::uint64_t kSamplesPerCentroid = 256;
constexpr std::uint64_t kMinSamplesPerCentroid = 8;
constexpr std::uint64_t kMaxSampleValues = std::uint64_t{1} << 29;
constexpr std::uint64_t kMinRowsPerList = 32;
constexpr std::uint32_t kMaxDefaultCodeBytes = 96;  // A CPU's lookup table then takes at most 48 KiB.
constexpr std::size_t kTaskRows = 16 * kListGroupRows;
constexpr std::size_t kWriteRows = 256 * kTaskRows;

// Selects one of several independent random sequences from the same seed.
enum Draw : std::uint8_t { kListSample, kListStarts, kResidualSample, kCodewordStarts };

std::uint32_t choose_lists(std::uint64_t rows, const IndexOptions& options) {
  if (options.lists != 0) return options.lists;
  const std::uint64_t root = std::bit_ceil(static_cast<std::uint64_t>(std::sqrt(static_cast<double>(rows))));
  return static_cast<std::uint32_t>(std::clamp<std::uint64_t>(rows / kMinRowsPerList, 1, root));
}

IvfShape choose_shape(const Points& points, const IndexOptions& options) {
  const std::uint64_t rows = points.usable_rows;
  if (rows < std::max(options.lists, 1U)) {
    throw data_error(
        fmt::format("{} has {} rows that can match, but an index needs at least one for each list",
                    points.corpus.name(), rows));
  }
  const std::uint32_t usual_bytes = std::min(ceil_div(points.corpus.dims(), 4U), kMaxDefaultCodeBytes);
  const std::uint32_t code_bytes = options.code_bytes != 0 ? options.code_bytes : usual_bytes;
  return {choose_lists(rows, options), options.type == IndexType::kIvfPq ? code_bytes : 0};
}

void check_options(const Corpus& corpus, const IndexOptions& options) {
  if (options.metric == Metric::kHamming) {
    throw usage_error("an IVF index is for numbers, but the metric is hamming",
                      "an exact search of packed bits needs no index");
  }
  if (options.type == IndexType::kIvfFlat && options.code_bytes != 0) {
    throw usage_error("an index of type ivf-flat has no codes");
  }
  if (options.code_bytes > corpus.dims()) {
    throw usage_error(
        fmt::format("a code would have {} bytes, but at most one for each of the {} dimensions is expected",
                    options.code_bytes, corpus.dims()));
  }
  if (corpus.rows() > kMaxRows) {
    throw data_error(fmt::format("{} has {} rows, but an IVF index holds at most {}", corpus.name(),
                                 corpus.rows(), kMaxRows),
                     "index each shard, and join the results with hrxdb-merge");
  }
}

// The corpus and a sample of it are on the device together.
MemoryNeeds memory_needs(const Corpus& corpus, const IndexOptions& options) {
  return {.centroids = choose_lists(corpus.rows(), options), .sharers = 2};
}

class IvfBuilder {
 public:
  IvfBuilder(const Corpus& corpus, const IndexOptions& options, const DeviceOptions& device)
      : options_{options},
        device_{device},
        parallel_{device.threads},
        dims_{corpus.dims()},
        points_{place_points(
            corpus, kernels::is_cosine(options.metric) ? Metric::kCosineDistance : Metric::kL2Squared,
            memory_needs(corpus, options), device_)},
        shape_{choose_shape(points_, options)} {
    device_.device = points_.device;
  }

  [[nodiscard]] const std::string& device() const { return points_.device; }

  void write(hrx::ContainerWriter& writer) {
    train_centroids();
    fill_lists();
    writer.write_section(kShape, std::array{shape_});
    writer.write_section(kCentroids, centroids_);
    writer.write_section(kStarts, starts_);
    writer.write_section(kRows, rows_);
    if (shape_.code_bytes == 0) {
      if (options_.on_rows) options_.on_rows(labels_.size());
      return;
    }

    const ProductQuantiser quantiser = train_codewords();
    encode(quantiser);
    writer.write_section(kCodebook, quantiser.codebook());
    write_codes(writer);
  }

 private:
  [[nodiscard]] std::vector<std::uint64_t> sample_for(std::uint64_t centroids, Draw draw) const {
    const std::uint64_t count = std::clamp(kMaxSampleValues / dims_, centroids * kMinSamplesPerCentroid,
                                           centroids * kSamplesPerCentroid);
    return points_.sample(count, random_word(options_.seed, draw));
  }

  [[nodiscard]] std::span<const float> centroid_of(std::uint64_t row) const {
    return {&centroids_[labels_[row] * dims_], dims_};
  }

  void gather_residuals(std::span<const std::uint64_t> rows, std::span<float> values) const {
    points_.gather(rows, values);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const std::span residual = values.subspan(i * dims_, dims_);
      std::ranges::transform(residual, centroid_of(rows[i]), residual.begin(), std::minus{});
    }
  }

  void train_centroids() {
    const std::vector<std::uint64_t> rows = sample_for(shape_.lists, kListSample);
    AlignedBuffer<float> values{rows.size() * dims_};
    parallel_.for_each_slice(rows.size(), kTaskRows, [&](Slice run, unsigned) {
      points_.gather({&rows[run.begin], run.size()}, {values.data() + run.begin * dims_, run.size() * dims_});
    });
    Points sample =
        place_points(Corpus::from_memory(values.data(), DType::kF32, rows.size(), points_.corpus.dims()),
                     points_.metric, memory_needs(points_.corpus, options_), device_);
    KMeansResult clustering = cluster(sample,
                                      {.k = shape_.lists,
                                       .rounds = kRounds,
                                       .starts = Starts::kSample,
                                       .seed = random_word(options_.seed, kListStarts)},
                                      parallel_);
    centroids_ = std::move(clustering.centroids);
    if (kernels::is_cosine(points_.metric)) shorten_centroids(clustering);
  }

  // Scales each unit-length centroid towards the mean of its unit rows. Its cosines stay the same, and the
  // residuals get smaller.
  void shorten_centroids(const KMeansResult& clustering) {
    constexpr double kShortest = 0x1p-10;
    std::vector<double> distances(shape_.lists);
    std::vector<double> sizes(shape_.lists);
    for (std::size_t row = 0; row < clustering.labels.size(); ++row) {
      distances[clustering.labels[row]] += clustering.scores[row];
      ++sizes[clustering.labels[row]];
    }
    for (std::size_t list = 0; list < shape_.lists; ++list) {
      const auto length =
          static_cast<float>(std::max(1 - distances[list] / std::max(sizes[list], 1.0), kShortest));
      for (float& value : std::span{centroids_}.subspan(list * dims_, dims_)) value *= length;
    }
  }

  // A counting sort, so each list's rows are in order.
  void fill_lists() {
    const backend::Assignment assignment = points_.assigner->assign(centroids_);
    expect_finite_scores(points_, assignment.scores);
    labels_ = assignment.labels;
    starts_.assign(shape_.lists + 1, 0);
    for (const std::uint32_t label : labels_) {
      if (label != backend::kNoCluster) ++starts_[label + 1];
    }
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    rows_.resize(starts_.back());
    std::vector<std::uint32_t> next = starts_;
    for (std::uint32_t row = 0; row < labels_.size(); ++row) {
      if (labels_[row] != backend::kNoCluster) rows_[next[labels_[row]]++] = row;
    }
  }

  ProductQuantiser train_codewords() {
    const std::vector<std::uint64_t> rows = sample_for(kernels::kCodewords, kResidualSample);
    std::vector<float> residuals(rows.size() * dims_);
    parallel_.for_each_slice(rows.size(), kTaskRows, [&](Slice run, unsigned) {
      gather_residuals({&rows[run.begin], run.size()}, {&residuals[run.begin * dims_], run.size() * dims_});
    });
    const std::string_view isa =
        backend::cpu_instruction_set(points_.device == "cpu" ? device_.schedule : "");
    return {residuals,
            points_.corpus.dims(),
            shape_.code_bytes,
            random_word(options_.seed, kCodewordStarts),
            kernels::cpu::product_kernels(isa),
            parallel_};
  }

  // Encodes the rows in corpus order rather than list order, because the corpus may be larger than memory.
  void encode(const ProductQuantiser& quantiser) {
    codes_.reserve(labels_.size() * shape_.code_bytes);
    terms_.resize(labels_.size());
    std::mutex reporting;
    parallel_.for_each_slice(labels_.size(), kTaskRows, [&](Slice run, unsigned) {
      std::vector<std::uint64_t> rows;
      for (std::uint64_t row = run.begin; row < run.end; ++row) {
        if (labels_[row] != backend::kNoCluster) rows.push_back(row);
        if (rows.size() < kListGroupRows && row + 1 < run.end) continue;
        encode_group(quantiser, rows);
        rows.clear();
      }
      const std::scoped_lock lock{reporting};
      if (options_.on_rows) options_.on_rows(run.size());
    });
  }

  void encode_group(const ProductQuantiser& quantiser, std::span<const std::uint64_t> rows) {
    const std::size_t code_bytes = shape_.code_bytes;
    std::vector<float> residuals(rows.size() * dims_);
    std::vector<std::uint8_t> codes(rows.size() * code_bytes);
    gather_residuals(rows, residuals);
    quantiser.quantise(residuals, codes);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      std::copy_n(&codes[i * code_bytes], code_bytes, codes_.data() + rows[i] * code_bytes);
      terms_[rows[i]] = term_of(centroid_of(rows[i]), &residuals[i * dims_]);
    }
  }

  // The row's query-independent part of an estimated score, as kernels/contract/product_code.h defines it.
  [[nodiscard]] float term_of(std::span<const float> centroid, const float* residual) const {
    if (options_.metric == Metric::kInnerProduct) return 0;
    const bool cosine = kernels::is_cosine(options_.metric);
    double sum = 0;
    for (std::size_t i = 0; i < dims_; ++i) {
      const double c = centroid[i];
      const double r = residual[i];
      sum += cosine ? (c + r) * (c + r) : (2 * c + r) * r;
    }
    return static_cast<float>(sum / 2);
  }

  void write_codes(hrx::ContainerWriter& writer) {
    const std::size_t code_bytes = shape_.code_bytes;
    std::vector<float> terms(kernels::round_up<std::size_t>(rows_.size(), kListGroupRows));
    std::vector<std::uint8_t> groups;
    writer.begin_section(kCodes, hrx::Need::kRequired);
    for (std::size_t done = 0; done < rows_.size(); done += kWriteRows) {
      groups.assign(std::min(kWriteRows, terms.size() - done) * code_bytes, 0);
      parallel_.for_each(
          std::min(kWriteRows, rows_.size() - done), kTaskRows, [&](std::size_t place, unsigned) {
            const std::size_t row = rows_[done + place];
            const std::uint8_t* code = codes_.data() + row * code_bytes;
            std::uint8_t* column =
                &groups[(place - place % kListGroupRows) * code_bytes + place % kListGroupRows];
            for (std::size_t i = 0; i < code_bytes; ++i) column[i * kListGroupRows] = code[i];
            terms[done + place] = terms_[row];
          });
      writer.write(groups.data(), groups.size());
    }
    writer.write_section(kTerms, terms);
  }

  const IndexOptions& options_;
  DeviceOptions device_;
  Parallel parallel_;
  const std::size_t dims_;
  Points points_;
  const IvfShape shape_;

  std::vector<float> centroids_;
  std::vector<std::uint32_t> starts_;
  std::vector<std::uint32_t> rows_;
  // These are in the order of the corpus.
  std::span<const std::uint32_t> labels_;
  AlignedBuffer<std::uint8_t> codes_{0};
  std::vector<float> terms_;
};

}  // namespace

std::string build(const Corpus& corpus, const IndexOptions& options, const DeviceOptions& device,
                  hrx::ContainerWriter& writer) {
  check_options(corpus, options);
  DeviceOptions sized = device;
  sized.expected_queries =
      options.lists != 0 ? options.lists : static_cast<std::uint64_t>(4 * std::sqrt(corpus.rows()));
  IvfBuilder builder{corpus, options, sized};
  builder.write(writer);
  return builder.device();
}

}  // namespace hrxdb::index::ivf
