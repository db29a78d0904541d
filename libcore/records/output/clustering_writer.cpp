// Writes the centroids and the labels of k-means, each as an .npy array or as a table.
#include <algorithm>

#include "base/errors.h"
#include "base/text.h"
#include "io/input.h"
#include "records/output/flat_table.h"
#include "records/output/line_writer.h"
#include "records/output/output_format.h"

namespace hrxdb {
namespace {

constexpr std::uint32_t kNoLabel = UINT32_MAX;
constexpr std::size_t kLabelsPerWrite = 1 << 16;
constexpr const char* kTableHint = "for a table, end `labels_out` in .parquet, .arrow, .csv, .tsv or .jsonl";

bool has_labels_as_lines(const std::string& path) {
  const std::string suffix = Input::suffix_of(path);
  return table_format_of(path) || has_word(kJsonlOutput.suffixes, suffix) ||
         has_word(kTsvOutput.suffixes, suffix);
}

OutputOptions label_options(const OutputOptions& options) {
  return {.path = options.labels_path, .show = options.show, .has_header = options.has_header};
}

class ClusteringWriter final : public Sink<Clustering> {
 public:
  ClusteringWriter(const OutputOptions& options, const OutputContext& context)
      : dims_{context.corpus.dims()}, excluded_{context.search.excluded} {
    if (const auto format = table_format_of(options.path)) {
      Headings headings{{}, context};
      headings.add({"label", CellType::kInteger});
      headings.add({"rows", CellType::kInteger});
      headings.add({.name = "vector", .type = CellType::kVector, .dims = std::max(dims_, 1U)});
      centroid_table_.emplace(*format, options.path, std::move(headings), context);
    } else if (!options.path.empty()) {
      centroid_matrix_.emplace(options.path, MatrixLayout::kNpy, "<f4", dims_);
    }
    if (has_labels_as_lines(options.labels_path)) {
      label_lines_ = open_label_lines(label_options(options));
      open_files(*label_lines_, context);
    } else if (!options.labels_path.empty()) {
      label_array_.emplace(options.labels_path, MatrixLayout::kNpyColumn, "<i4", 1);
    }
  }

  void write(std::span<const Clustering> records) override {
    const Clustering& clustering = records.front();
    const std::size_t k = clustering.centroids.size() / dims_;
    if (centroid_matrix_) centroid_matrix_->add_rows(clustering.centroids.data(), k, sizeof(float));
    if (label_array_)
      label_array_->add_rows(clustering.labels.data(), clustering.labels.size(), sizeof(std::uint32_t));
    if (label_lines_) write_label_lines(clustering);
    if (!centroid_table_) return;
    std::vector<std::int64_t> sizes(k);
    for (const std::uint32_t label : clustering.labels) {
      if (label != kNoLabel) ++sizes[label];
    }
    for (std::size_t label = 0; label < k; ++label) {
      centroid_table_->add(
          {row_cell(label), sizes[label], vector_cell(clustering.centroids.subspan(label * dims_, dims_))});
    }
  }

  void finish() override {
    OutputFile* centroids = centroid_table_    ? &centroid_table_->finish()
                            : centroid_matrix_ ? &centroid_matrix_->finish()
                                               : nullptr;
    // Sync before committing either file, so that a full disk leaves both old files.
    if (centroids != nullptr) centroids->sync();
    if (label_array_) label_array_->finish().commit();
    if (label_lines_) label_lines_->finish();
    if (centroids != nullptr) centroids->commit();
  }

 private:
  void write_label_lines(const Clustering& clustering) {
    std::vector<LabelRecord> lines;
    for (std::uint64_t row = 0; row < clustering.labels.size(); ++row) {
      const std::uint32_t label = clustering.labels[row];
      if (!excluded_.contains(row))
        lines.push_back(
            {row, label == kNoLabel ? std::nullopt : std::optional{label}, clustering.scores[row]});
      if (lines.size() == kLabelsPerWrite) label_lines_->write(std::exchange(lines, {}));
    }
    label_lines_->write(lines);
  }

  std::uint32_t dims_;
  RowSet excluded_;
  std::optional<MatrixFile> centroid_matrix_;
  std::optional<FlatTable> centroid_table_;
  std::optional<MatrixFile> label_array_;
  std::unique_ptr<Sink<LabelRecord>> label_lines_;
};

}  // namespace

std::unique_ptr<Sink<Clustering>> open_output(const OutputOptions& options,
                                              std::type_identity<Clustering> /*record*/) {
  if (!table_format_of(options.path))
    refuse_known_suffix("`output`", options.path, ".npy", "a table ends in .parquet, .arrow or .csv");
  if (!has_labels_as_lines(options.labels_path))
    refuse_known_suffix("`labels_out`", options.labels_path, ".npy", kTableHint);
  if (!has_labels_as_lines(options.labels_path) && (!options.show.empty() || options.has_header)) {
    throw usage_error(
        fmt::format("{} goes with a table of labels", options.has_header ? "`output_header`" : "`show`"),
        kTableHint);
  }
  return deferred_sink<Clustering>(
      options, [](const auto&... arguments) { return std::make_unique<ClusteringWriter>(arguments...); });
}

}  // namespace hrxdb
