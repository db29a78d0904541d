// Writes the header of each matrix layout, and patches in the number of rows at the end.
#include "records/output/matrix_file.h"

#include <fmt/core.h>

#include <array>

#include "base/errors.h"

namespace hrxdb {
namespace {

OutputFile::Content content_of(MatrixLayout layout) {
  const bool states_height = layout != MatrixLayout::kVecs && layout != MatrixLayout::kRaw;
  return states_height ? OutputFile::Content::kPatched : OutputFile::Content::kBinary;
}

// A version 1 .npy header. It is always 128 bytes long, so that it can be overwritten with the final shape.
std::string npy_header(std::string_view descr, std::string_view shape) {
  using namespace std::string_literals;
  const std::string fields =
      fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': ({}), }}", descr, shape);
  return "\x93NUMPY\x01\x00\x76\x00"s + fmt::format("{:117}\n", fields);
}

}  // namespace

MatrixFile::MatrixFile(const std::string& path, MatrixLayout layout, std::string_view descr,
                       std::uint64_t columns, const OutputOpener& opener)
    : layout_{layout},
      descr_{descr},
      columns_{columns},
      file_{opener.open(path, content_of(layout), header().size())} {
  rows_ = opener.done;
  if (rows_ == 0) file_->write(header());
}

void MatrixFile::start_row() {
  if (++rows_ > UINT32_MAX && layout_ == MatrixLayout::kBin) {
    throw data_error(fmt::format("{}: this format holds at most {} rows", file_->name(), UINT32_MAX),
                     "write a .npy file instead");
  }
  if (layout_ == MatrixLayout::kVecs) {
    const auto length = static_cast<std::int32_t>(columns_);
    file_->write(&length, sizeof length);
  }
}

OutputFile& MatrixFile::finish() {
  if (const std::string text = header(); !text.empty()) file_->write_at(0, text.data(), text.size());
  return *file_;
}

std::string MatrixFile::header() const {
  if (layout_ == MatrixLayout::kNpy) return npy_header(descr_, fmt::format("{}, {}", rows_, columns_));
  if (layout_ == MatrixLayout::kNpyColumn) return npy_header(descr_, fmt::format("{},", rows_));
  if (layout_ != MatrixLayout::kBin) return {};
  const std::array shape{static_cast<std::uint32_t>(rows_), static_cast<std::uint32_t>(columns_)};
  return {reinterpret_cast<const char*>(shape.data()), sizeof shape};
}

}  // namespace hrxdb
