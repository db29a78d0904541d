#include "records/output/vector_writer.h"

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
#include "records/output/json_results.h"
#include "records/output/matrix_file.h"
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

// The type of the file's values, given that `exact` holds them. Nothing is ever rounded.
DType written_dtype(VectorFormat format, const std::string& path, DType exact) {
  if (format == VectorFormat::kNpy) return exact == DType::kBF16 ? DType::kF32 : exact;  // NumPy lacks it.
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

}  // namespace

std::vector<std::string> vector_formats() { return names_of(kFormats); }

class VectorWriter::Impl {
 public:
  Impl(const VectorOptions& options, const Corpus& corpus)
      : corpus_{corpus}, shown_{options.shown}, row_offset_{options.row_offset} {
    const auto format =
        static_cast<VectorFormat>(choose_output_format(kFormats, options.format, options.path));
    if (format == VectorFormat::kJsonl) {
      text_.emplace(options.path, OutputFile::Content::kText);
    } else if (!shown_.empty()) {
      throw usage_error("`show` needs jsonl: a matrix has no room for columns");
    } else {
      dtype_ = written_dtype(format, options.path, options.dtype.value_or(corpus.dtype()));
      matrix_.emplace(options.path, layout_of(format), numpy_descr(dtype_), corpus.dims());
    }
  }

  void write(std::span<const std::uint64_t> rows, std::span<const float> values) {
    const std::size_t dims = corpus_.dims();
    for (std::size_t i = 0; i < rows.size(); ++i) {
      if (text_) text_->write(json_line(rows[i], values.subspan(i * dims, dims)));
      if (matrix_) add_row(*matrix_, values.subspan(i * dims, dims));
    }
    if (text_) text_->flush();
  }

  void finish() {
    if (text_) text_->commit();
    if (matrix_) matrix_->finish().commit();
  }

 private:
  const std::string& json_line(std::uint64_t row, std::span<const float> values) {
    append_integer(line_ = R"({"row":)", row + row_offset_);
    if (const auto id = corpus_.id(row)) append_json_string(line_ += R"(,"id":)", *id);
    if (!shown_.empty()) append_json_fields(line_ += R"(,"fields":)", shown_, row);
    line_ += R"(,"vector":[)";
    for (const float& value : values) {
      if (&value != values.data()) line_ += ',';
      append_decimal(line_, value);
    }
    return line_ += "]}\n";
  }

  void add_row(MatrixFile& matrix, std::span<const float> values) {
    const auto add_as = [&]<typename Stored>(std::vector<Stored>& stored, auto convert) {
      stored.resize(values.size());
      std::ranges::transform(values, stored.begin(), convert);
      matrix.add_row<Stored>(stored);
    };
    switch (dtype_) {
      case DType::kF16: add_as(halves_, float_to_half); break;
      case DType::kBF16: add_as(halves_, to_bfloat); break;
      case DType::kU8:
      case DType::kI8: add_as(bytes_, kernels::byte_of); break;
      default: matrix.add_row(values);
    }
  }

  Corpus corpus_;
  std::vector<Column> shown_;
  std::uint64_t row_offset_;
  DType dtype_ = DType::kF32;
  std::optional<OutputFile> text_;  // Exactly one of these two is open.
  std::optional<MatrixFile> matrix_;
  std::string line_;
  std::vector<std::uint16_t> halves_;
  std::vector<std::uint8_t> bytes_;
};

VectorWriter::VectorWriter(const VectorOptions& options, const Corpus& corpus)
    : impl_{std::make_unique<Impl>(options, corpus)} {}

VectorWriter::~VectorWriter() = default;

void VectorWriter::write(std::span<const std::uint64_t> rows, std::span<const float> values) {
  impl_->write(rows, values);
}

void VectorWriter::finish() { impl_->finish(); }

}  // namespace hrxdb
