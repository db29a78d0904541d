// Prints numbers as text, or writes them to .npy files.
#include "jobs/arrays/output.h"

#include <array>
#include <charconv>
#include <cmath>
#include <string_view>
#include <utility>

#include "base/printing.h"
#include "jobs/arrays/numbers.h"
#include "records/output/output_format.h"

namespace hrxdb::arrays {
namespace {

using kernels::Scalar;

constexpr std::array kFormats{OutputFormat{"tsv", ".tsv .txt"}, OutputFormat{"npy", ".npy"}};
constexpr std::array kDescrs{"<u4", "<i4", "<f4", "<u8", "<i8", "<f8"};  // Indexed by Scalar.

void append_number(std::string& out, const Array& array, std::uint64_t i) {
  if (!is_float(array.type)) {
    const std::uint64_t bits = array.integer(i);
    const bool is_negative = is_signed_integer(array.type) && bits >> 63 != 0;
    append_integer(is_negative ? out += '-' : out, is_negative ? -bits : bits);
    return;
  }
  const auto value = static_cast<double>(number_at(array, i));
  if (array.type == Scalar::kF32 && std::isfinite(value)) {
    return append_decimal(out, static_cast<float>(value));
  }
  std::array<char, 350> text;  // The smallest FP64 has 323 zeros after the point.
  out.append(text.data(), std::to_chars(text.begin(), text.end(), value, std::chars_format::fixed).ptr);
}

}  // namespace

NumberFile::NumberFile(std::string path, const std::string& format)
    : path_{std::move(path)}, is_text_{choose_output_format(kFormats, format, path_) == 0} {}

OutputFile& NumberFile::text() { return text_ ? *text_ : text_.emplace(path_, OutputFile::Content::kText); }

void NumberFile::write_column(const Array& values, const std::optional<Array>& keys) {
  if (!is_text_) {
    npy_.emplace(path_, MatrixLayout::kNpyColumn, kDescrs.at(static_cast<std::size_t>(values.type)), 1);
    npy_->add_rows(values.values, values.size, bytes_of(values.type));
    return;
  }
  std::string line;
  for (std::uint64_t i = 0; i < values.size; ++i, line.clear()) {
    if (keys) append_number(line, *keys, i);
    append_number(keys ? line += '\t' : line, values, i);
    text().write(line += '\n');
  }
}

void NumberFile::write_flags(const Array& mask, std::uint64_t size) {
  if (!is_text_) npy_.emplace(path_, MatrixLayout::kNpyColumn, "|b1", 1);
  for (std::uint64_t i = 0; i < size; ++i) {
    const bool flag = kernels::mask_has(static_cast<const std::uint64_t*>(mask.values), i);
    if (is_text_) {
      text().write(flag ? "1\n" : "0\n");
    } else {
      npy_->add_row(std::span{&flag, 1});
    }
  }
}

void NumberFile::write_rows(const Array& matrix, std::uint32_t width) {
  if (!is_text_) {
    if (!npy_) {
      npy_.emplace(path_, MatrixLayout::kNpy, kDescrs.at(static_cast<std::size_t>(matrix.type)), width);
    }
    if (matrix.size != 0) npy_->add_rows(matrix.values, matrix.size / width, bytes_of(matrix.type));
    return;
  }
  std::string cell;
  for (std::uint64_t i = 0; i < matrix.size; ++i, cell.clear()) {
    append_number(cell, matrix, i);
    text().write(cell += (i + 1) % width == 0 ? '\n' : '\t');
  }
}

ArrayOutput::ArrayOutput(const std::string& path, const std::string& keys_path, const std::string& format)
    : results_{path, format} {
  if (!keys_path.empty()) keys_.emplace(keys_path, format);
}

void ArrayOutput::write(const Array& keys, const Array& results) {
  if (keys_) keys_->write_column(keys);
  results_.write_column(results, keys_ || !results_.is_text() ? std::nullopt : std::optional{keys});
}

void ArrayOutput::finish() {
  results_.sync();
  if (keys_) keys_->commit();
  results_.commit();
}

}  // namespace hrxdb::arrays
