// Writes gathered rows, as JSON Lines or as a binary matrix, and the centroids and labels of k-means.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>

#include "base/errors.h"
#include "base/half.h"
#include "base/names.h"
#include "base/printing.h"
#include "base/row_block.h"
#include "kernels/contract/bits.h"
#include "records/output/line_writer.h"
#include "records/output/output_format.h"

namespace hrxdb {
namespace {

enum class VectorFormat : std::uint8_t { kJsonl, kNpy, kRaw, kFvecs, kFbin };

constexpr auto kFormats = std::to_array<OutputFormat>({
    {"jsonl", ".jsonl .ndjson .json"},
    {"npy", ".npy"},
    {"raw", ".raw .f16 .bf16 .f32 .u8 .i8"},
    {"fvecs", ".fvecs"},
    {"fbin", ".fbin"},
});

MatrixLayout layout_of(VectorFormat format) {
  switch (format) {
    case VectorFormat::kNpy: return MatrixLayout::kNpy;
    case VectorFormat::kFvecs: return MatrixLayout::kVecs;
    case VectorFormat::kFbin: return MatrixLayout::kBin;
    default: return MatrixLayout::kRaw;
  }
}

// The type in which values of the type `exact` are written. Throws if the path asks for one that would round
// them.
DType written_dtype(VectorFormat format, const std::string& path, DType exact) {
  if (format == VectorFormat::kNpy) return exact == DType::kBF16 ? DType::kF32 : exact;  // NumPy lacks BF16.
  const std::string suffix = output_suffix(path);
  if (format != VectorFormat::kRaw) return DType::kF32;
  // A reader takes the type of a headerless file from its suffix.
  const DType named = parse_dtype(suffix.empty() ? "" : suffix.substr(1)).value_or(exact);
  if (named == exact || named == DType::kF32 || (named == DType::kF16 && value_bytes(exact) == 1))
    return named;
  throw usage_error(fmt::format("{}: the rows are {}, which {} {}", path, name_of(exact), name_of(named),
                                named == DType::kF64 ? "would only widen" : "would round"),
                    "write a .f32 or .npy file, or round the rows to f16 with hrxdb-ingest first");
}

std::string_view numpy_descr(DType dtype) {
  switch (dtype) {
    case DType::kF16: return "<f2";
    case DType::kU8: return "|u1";
    case DType::kI8: return "|i1";
    default: return "<f4";
  }
}

std::uint16_t to_bfloat(float value) { return std::bit_cast<std::uint32_t>(value) >> 16; }

void print_json(std::string& out, const RowPrinter& rows, const RowRecord& record) {
  rows.print_name(out, record.row);
  rows.print_fields(out, record.row);
  out += R"(,"vector":[)";
  for (const float& value : record.values) {
    if (&value != record.values.data()) out += ',';
    append_decimal(out, value);
  }
  out += "]}";
}

class RowMatrixWriter final : public Sink<RowRecord> {
 public:
  RowMatrixWriter(VectorFormat format, const std::string& path, const OutputContext& context)
      : dtype_{written_dtype(format, path, context.dtype.value_or(context.corpus.dtype()))},
        file_{path, layout_of(format), numpy_descr(dtype_), context.corpus.dims(), context.opener} {}

  void write(std::span<const RowRecord> records) override {
    for (const auto& [row, values] : records) {
      switch (dtype_) {
        case DType::kF16: add_as(values, halves_, float_to_half); break;
        case DType::kBF16: add_as(values, halves_, to_bfloat); break;
        case DType::kU8:
        case DType::kI8: add_as(values, bytes_, kernels::byte_of); break;
        default: file_.add_row(values);
      }
    }
  }

  void finish() override { file_.finish().commit(); }

 private:
  template <typename Stored, typename Convert>
  void add_as(std::span<const float> values, std::vector<Stored>& stored, Convert convert) {
    stored.resize(values.size());
    std::ranges::transform(values, stored.begin(), convert);
    file_.add_row<Stored>(stored);
  }

  DType dtype_;
  MatrixFile file_;
  std::vector<std::uint16_t> halves_;
  std::vector<std::uint8_t> bytes_;
};

class ClusteringWriter final : public Sink<Clustering> {
 public:
  ClusteringWriter(const OutputOptions& options, const OutputContext& context)
      : dims_{context.corpus.dims()}, centroids_{options.path, MatrixLayout::kNpy, "<f4", dims_} {
    if (!options.labels_path.empty())
      labels_.emplace(options.labels_path, MatrixLayout::kNpyColumn, "<i4", 1);
  }

  void write(std::span<const Clustering> records) override {
    const Clustering& clustering = records.front();
    centroids_.add_rows(clustering.centroids.data(), clustering.centroids.size() / dims_, sizeof(float));
    if (labels_) labels_->add_rows(clustering.labels.data(), clustering.labels.size(), sizeof(std::uint32_t));
  }

  void finish() override {
    OutputFile& file = centroids_.finish();
    file.sync();  // Sync before committing either file, so that a full disk leaves both old files.
    if (labels_) labels_->finish().commit();
    file.commit();
  }

 private:
  std::size_t dims_;
  MatrixFile centroids_;
  std::optional<MatrixFile> labels_;
};

}  // namespace

std::vector<std::string> output_formats(std::type_identity<RowRecord> /*record*/) {
  return names_of(kFormats);
}

std::unique_ptr<Sink<RowRecord>> open_output(const OutputOptions& options,
                                             std::type_identity<RowRecord> /*record*/) {
  const auto format = static_cast<VectorFormat>(choose_output_format(kFormats, options.format, options.path));
  if (format != VectorFormat::kJsonl && !options.show.empty()) {
    throw usage_error("`show` needs jsonl: a matrix has no room for columns");
  }
  return deferred_sink<RowRecord>(
      options,
      [format](const OutputOptions& given, const OutputContext& context) -> std::unique_ptr<Sink<RowRecord>> {
        constexpr std::size_t kRowsPerTask = 16;
        if (format != VectorFormat::kJsonl)
          return std::make_unique<RowMatrixWriter>(format, given.path, context);
        return std::make_unique<LineWriter<RowRecord>>(given, context, print_json, kRowsPerTask);
      });
}

std::unique_ptr<Sink<Clustering>> open_output(const OutputOptions& options,
                                              std::type_identity<Clustering> /*record*/) {
  return deferred_sink<Clustering>(
      options, [](const auto&... arguments) { return std::make_unique<ClusteringWriter>(arguments...); });
}

}  // namespace hrxdb
