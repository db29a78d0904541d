#include "store/describe.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "formats/binary/formats.h"
#include "formats/format.h"
#include "formats/hrx/hrx_file.h"
#include "io/input.h"
#include "store/column_sections.h"
#include "store/id_sections.h"
#include "store/sketch_sections.h"

namespace hrxdb {
namespace {

void read_every_row(Reader& reader, bool refuse_bad, FileDescription& file) {
  std::uint64_t bad_rows = 0;
  std::uint64_t zero_rows = 0;
  std::vector<float> row;
  while (const auto chunk = reader.next()) {
    file.rows = chunk->first_row + chunk->values.rows;
    file.dims = chunk->values.dims;
    file.dtype = chunk->values.dtype;
    file.has_ids = file.has_ids || !chunk->ids.empty();
    row.resize(file.dims);
    for (std::size_t i = 0; i < chunk->values.rows; ++i) {
      if (!row.empty()) read_row(chunk->values, i, row.data());
      if (row.empty() || !std::ranges::all_of(row, [](float value) { return std::isfinite(value); })) {
        if (refuse_bad) throw chunk->bad_row_error(file.name, i);
        ++bad_rows;
      } else if (std::ranges::all_of(row, [](float value) { return value == 0; })) {
        ++zero_rows;
      }
    }
  }
  file.bad_rows = bad_rows;
  file.zero_rows = zero_rows;
}

void describe_sections(const Reader& reader, const RowBlock& rows, FileDescription& file) {
  for (const auto& sketch : find_sketches(reader, rows, file.name)) {
    if (sketch.count != 0) file.sketch_bits.push_back(sketch.bits);
  }
  for (const StoredColumn& column : find_columns(reader, rows, file.name)) {
    file.columns.push_back({column.name, column.type, column.nulls});
  }
  if (const auto index = find_id_index(reader, rows, file.name)) {
    file.id_slots = index->lists.slots.size();
    file.id_report = index->report;
  }
}

const char* purpose_of(std::string_view section) {
  if (section.starts_with("sketch")) return section.ends_with(".rows") ? "norms" : "sketch";
  if (section == hrx::kPages || section == hrx::kRowsChecksum) return "checksums";
  if (section.starts_with("column")) return "columns";
  return section.starts_with("ids") ? "ids" : section == hrx::kVectors ? "vectors" : "other";
}

void account_for_sections(FileDescription& file, std::uint64_t file_bytes) {
  file.bytes["padding"] = file_bytes;
  for (const hrx::Section& section : file.sections) {
    file.bytes[purpose_of(section.name.view())] += section.bytes;
    file.bytes["padding"] -= std::min(section.bytes, file.bytes["padding"]);
  }
}

}  // namespace

FileDescription describe_file(std::unique_ptr<Input> input, const ReadOptions& options, bool verify) {
  const Format& format = detect_format(*input, {options});
  FileDescription file{.name = input->name(), .format = std::string{format.name}};
  const bool is_plain_file = input->mapping() != nullptr;

  std::unique_ptr<Reader> reader;
  if (&format == &kHrxFormat) {
    hrx::File hrx{*input};
    file.header = hrx.header();
    file.sections.assign(hrx.sections().begin(), hrx.sections().end());
    file.bad_rows = hrx.header().bad_rows;
    if (verify) hrx.mapping()->check_all(0);
    reader = hrx::read_rows(std::move(hrx));
  } else {
    reader = format.open(std::move(input), {options});
  }

  const auto mapped = reader->map();
  if (mapped) {
    file.rows = mapped->values.rows;
    file.dims = mapped->values.dims;
    file.dtype = mapped->values.dtype;
    file.has_ids = !mapped->ids.empty();
    file.in_place = is_plain_file;
    describe_sections(*reader, mapped->values, file);
  }
  if (verify || !mapped) {
    read_every_row(*reader, verify && !options.skip_bad && !reader->declares_bad_rows(), file);
  }
  if (file.header) {
    account_for_sections(file, file.header->file_bytes);
  } else {
    file.bytes["vectors"] = file.rows * file.dims * value_bytes(file.dtype);
  }
  return file;
}

}  // namespace hrxdb
