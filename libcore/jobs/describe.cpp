// The describe job: says what a file of vectors or an index holds, and on request verifies all of it.
#include <algorithm>
#include <utility>

#include "backend/gpu/sizes.h"
#include "base/errors.h"
#include "formats/binary/formats.h"
#include "formats/format.h"
#include "formats/hrx/hrx_file.h"
#include "formats/id_file.h"
#include "formats/input_paths.h"
#include "hrxdb/files.h"
#include "index/index_type.h"
#include "store/column_sections.h"
#include "store/id_sections.h"
#include "store/prefix.h"
#include "store/sketch_sections.h"

namespace hrxdb {
namespace {

// Empties the handler once it has been used.
void warn_of_documents(const RowChunk& chunk, const std::string& name, WarningHandler& handler) {
  if (!chunk.bad.empty() && chunk.bad[0].reason.ends_with(kUnlessMaxSim))
    warn(std::exchange(handler, {}), name + ": rows of several vectors count as bad without `documents`");
}

void read_every_row(Reader& reader, const ReadOptions& options, bool refuse_bad, FileDescription& file) {
  const std::uint32_t prefix = options.prefix;
  std::uint64_t bad_rows = 0;
  std::uint64_t zero_rows = 0;
  std::uint64_t vectors = 0;
  std::vector<float> row;
  WarningHandler on_documents = refuse_bad ? nullptr : options.warn;
  while (const auto chunk = reader.next()) {
    file.rows = chunk->first_row + chunk->values.rows;
    const RowBlock values = first_values(chunk->values, prefix, file.name);
    file.dims = values.dims;
    file.dtype = chunk->values.dtype;
    file.has_ids = file.has_ids || !chunk->ids.empty();
    row.resize(file.dims);
    warn_of_documents(*chunk, file.name, on_documents);
    if (!chunk->documents.empty()) {
      file.vectors = vectors += chunk->documents.count_vectors();
      for (std::size_t i = 0; i < chunk->values.rows; ++i) {
        if (is_good_document(first_values(chunk->documents[i], prefix, file.name))) continue;
        if (refuse_bad) throw chunk->bad_row_error(file.name, i);
        ++bad_rows;
      }
      continue;
    }
    for (std::size_t i = 0; i < chunk->values.rows; ++i) {
      if (!row.empty()) read_row(values, i, row.data());
      if (row.empty() || !all_finite(row)) {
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
  const auto sketches = find_sketches(reader, rows, file.name);
  for (const kernels::Encoding sketch : kernels::kSketches) {
    if (sketches[sketch].count != 0) file.sketch_bits.push_back(info(sketch).bits);
  }
  for (const kernels::Encoding head : kernels::kHeads) {
    if (sketches[head].count != 0) file.head_length = info(head).head_length;
  }
  for (const StoredColumn& column : find_columns(reader, rows, file.name)) {
    file.columns.push_back({column.name, column.type, column.nulls});
  }
  if (const auto index = find_id_index(reader, rows, file.name)) {
    const kernels::HashReport& report = index->report;
    file.id_index = {{"slots", index->lists.slots.size()},
                     {"unique", report.unique},
                     {"duplicate", report.duplicate},
                     {"overflow", report.overflow},
                     {"invalid", report.invalid},
                     {"total_probes", report.total_probes},
                     {"longest_probe", report.longest_probe}};
  }
}

const char* purpose_of(std::string_view section) {
  if (section.starts_with("sketch") || section.starts_with("head"))
    return section.ends_with(".rows") ? "norms" : "sketch";
  if (section == hrx::kPages || section == hrx::kRowsChecksum) return "checksums";
  if (section.starts_with("column")) return "columns";
  return section.starts_with("ids") ? "ids" : section == hrx::kVectors ? "vectors" : "other";
}

void describe_container(const hrx::Container& container, FileDescription& file) {
  file.version = container.header().version;
  file.bytes["padding"] = file.file_bytes = container.header().file_bytes;
  for (const hrx::Section& section : container.sections()) {
    file.sections.push_back({std::string{section.name.view()}, section.required(), section.offset,
                             section.bytes, section.checksum});
    file.bytes[purpose_of(section.name.view())] += section.bytes;
    file.bytes["padding"] -= std::min(section.bytes, file.bytes["padding"]);
  }
}

// What a GPU needs to hold all the rows, with their 8-bit sketch and the least workspace.
Figures gpu_bytes(const FileDescription& file) {
  const backend::Source source{{{.dtype = file.dtype}}, file.rows, file.dims};
  const gpu::RowBytes row{source, kernels::Encoding::kValues};
  return {{"vectors", file.rows * row.vector},
          {"padding", file.rows * row.padding},
          {"norms", file.rows * row.norm},
          {"sketch", file.rows * gpu::sketch_row_bytes(gpu::rows_shape(source), kernels::Encoding::kSketch8)},
          {"workspace", gpu::least_workspace_bytes(file.dims)}};
}

FileDescription describe_index(const index::File& index, bool verify) {
  if (verify) index.verify();
  FileDescription file{.name = index.name(), .format = "hrxi", .rows = index.rows(), .dims = index.dims()};
  file.index = {std::string{index.type().name}, index.metric(), index.manifest().seed,
                index.manifest().fingerprint, index.type().describe(index)};
  describe_container(index, file);
  return file;
}

FileDescription describe_file(std::unique_ptr<Input> input, const ReadOptions& options, bool verify) {
  if (index::is_index(*input)) return describe_index(index::File{*input}, verify);
  const InputFormat& format = detect_format(*input, {options});
  FileDescription file{.name = input->name(), .format = std::string{format.name}};
  const bool is_plain_file = input->mapping() != nullptr;

  std::unique_ptr<Reader> reader;
  if (&format == &kHrxFormat) {
    hrx::HrxFile hrx{*input};
    describe_container(hrx, file);
    file.bad_rows = hrx.header().bad_rows;
    if (verify) hrx.mapping()->check_all(0);
    reader = hrx::read_rows(std::move(hrx));
  } else {
    reader = format.open(std::move(input), {options});
  }

  const auto mapped = reader->map();
  if (mapped) {
    file.rows = mapped->values.rows;
    file.dims = first_values(mapped->values, options.prefix, file.name).dims;
    file.dtype = mapped->values.dtype;
    file.has_ids = !mapped->ids.empty();
    file.in_place = is_plain_file;
    if (!mapped->documents.empty()) file.vectors = mapped->documents.count_vectors();
    describe_sections(*reader, mapped->values, file);
  }
  if (verify || !mapped) {
    read_every_row(*reader, options, verify && !options.skip_bad && !reader->declares_bad_rows(), file);
  }
  if (file.version == 0)
    file.bytes["vectors"] = file.vectors.value_or(file.rows) * file.dims * value_bytes(file.dtype);
  if (!file.vectors) file.gpu_bytes = gpu_bytes(file);
  return file;
}

}  // namespace

void describe(const std::vector<std::string>& paths, const ReadOptions& options, bool verify,
              Sink<FileDescription>& out, const JobControl& control) {
  std::uint64_t rows = 0;
  bool is_complete = true;
  for (const std::string& path : expand_paths(paths, options)) {
    control.begin({"reading " + path});
    std::optional<FileDescription> file;
    try {
      file = describe_file(std::make_unique<Input>(path), options, verify);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kData || !control.on_error) throw;
      control.report(error);
      is_complete = false;
      continue;
    }
    if (!file->index) rows += file->rows;
    out.write({&*file, 1});
  }
  if (is_complete && !options.ids_path.empty()) IdFile{options.ids_path}.expect_count(rows, "the corpus");
  out.finish();
}

FileDescription describe(const Index& index, bool verify) {
  return describe_index(index.impl().file, verify);
}

}  // namespace hrxdb
