// Writes gathered rows, as JSON Lines, as a table or as a binary matrix.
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
#include "records/output/flat_table.h"
#include "records/output/line_writer.h"
#include "records/output/output_format.h"

namespace hrxdb {
namespace {

enum class VectorFormat : std::uint8_t { kJsonl, kNpy, kRaw, kFvecs, kFbin, kCsv, kParquet, kArrow };

constexpr auto kVectorFormats = std::to_array<OutputFormat>({
    kJsonlOutput,
    {"npy", ".npy"},
    {"raw", ".raw .f16 .bf16 .f32 .u8 .i8"},
    {"fvecs", ".fvecs"},
    {"fbin", ".fbin"},
    kCsvOutput,
    kParquetOutput,
    kArrowOutput,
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
  if (record.values.empty()) return out.push_back('}');
  out += R"(,"vector":[)";
  for (const float& value : record.values) {
    if (&value != record.values.data()) out += ',';
    append_decimal(out, value);
  }
  out += "]}";
}

void list_rows(std::vector<std::uint64_t>& out, const RowNumbers& /*numbers*/, const RowRecord& record) {
  out.push_back(record.row);
}

std::unique_ptr<Sink<RowRecord>> make_row_table(TableFormat format, const OutputOptions& options,
                                                const OutputContext& context) {
  Headings headings{options.show, context};
  headings.add_shown(headings.add_row("row", "id"));
  // Few programs read FP16 from a table, and FP32 holds it exactly. A corpus with no rows may have no
  // dimension.
  const DType exact = context.dtype.value_or(context.corpus.dtype());
  if (context.has_values)
    headings.add({.name = "vector",
                  .type = CellType::kVector,
                  .dims = std::max(context.corpus.dims(), 1U),
                  .dtype = value_bytes(exact) == 1 ? exact : DType::kF32});
  const auto add_line = [](FlatTable& table, const RowRecord& record) {
    record.values.empty() ? table.add({row_cell(record.row)})
                          : table.add({row_cell(record.row), vector_cell(record.values)});
  };
  return std::make_unique<TableSink<RowRecord>>(format, options.path, std::move(headings), context, add_line);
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

}  // namespace

std::vector<std::string> output_formats(std::type_identity<RowRecord> /*record*/) {
  return names_of(kVectorFormats);
}

std::unique_ptr<Sink<RowRecord>> open_output(const OutputOptions& options,
                                             std::type_identity<RowRecord> /*record*/) {
  const std::size_t index = choose_output_format(kVectorFormats, options.format, options.path);
  const auto format = static_cast<VectorFormat>(index);
  const std::optional<TableFormat> table = table_format(kVectorFormats.at(index));
  if (format != VectorFormat::kJsonl && !table && !options.show.empty()) {
    throw usage_error("`show` needs jsonl or a table: a matrix has no room for columns");
  }
  const auto make = [format, table](const OutputOptions& given,
                                    const OutputContext& context) -> std::unique_ptr<Sink<RowRecord>> {
    if (table) return make_row_table(*table, given, context);
    if (format != VectorFormat::kJsonl && !context.has_values)
      throw usage_error("a matrix has nothing to hold but the rows' values");
    if (format != VectorFormat::kJsonl) return std::make_unique<RowMatrixWriter>(format, given.path, context);
    return std::make_unique<LineWriter<RowRecord>>(
        given, context,
        LineStyle<RowRecord>{.print = print_json, .list_rows = list_rows, .lines_per_task = 16});
  };
  return deferred_sink<RowRecord>(options, make);
}

}  // namespace hrxdb
