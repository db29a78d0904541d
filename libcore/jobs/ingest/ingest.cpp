// The ingest job: converts input files of any format to one .hrx file.
//
//   Reader ──▶ RowPacker ──▶ hrx::Writer
//
// Vectors go straight to the file, while ids and columns wait in SpillBuffers. Which rows stay is known only
// after all ids have been read. The others are removed then, so an ingest that drops none pays nothing extra.
// A filter on columns is settled beforehand, and the rows that fail it are never written.
#include "hrxdb/ingest.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <utility>

#include "base/errors.h"
#include "base/names.h"
#include "formats/binary/formats.h"
#include "formats/documents.h"
#include "formats/format.h"
#include "formats/hrx/hrx_writer.h"
#include "formats/list_file.h"
#include "io/file_lock.h"
#include "io/input.h"
#include "jobs/files.h"
#include "jobs/ingest/column_collector.h"
#include "jobs/ingest/ingest_inputs.h"
#include "jobs/ingest/ingested_ids.h"
#include "jobs/ingest/row_packer.h"
#include "store/column_sections.h"
#include "store/input_rules.h"
#include "store/round_row.h"
#include "store/row_groups.h"
#include "store/rows_checksum.h"
#include "store/sketch_sections.h"

namespace hrxdb {
namespace {

class Ingester {
 public:
  Ingester(IngestInputs& inputs, const std::string& output, const IngestOptions& options)
      : inputs_{inputs},
        options_{options},
        writer_{output},
        columns_{options.columns, inputs.column_names, options.read.warn} {
    // Open all side files first, so that a mistyped name is reported before a long read.
    for (const std::string& path : options.excluded_id_paths) excluded_ids_.emplace_back(path, ListOf::kIds);
    for (const std::string& path : options.excluded_row_paths) {
      if (!inputs.is_filtered) read_excluded_rows(path);
    }
    std::ranges::sort(excluded_rows_);
    for (const std::string& path : inputs.files) {
      if (!is_hrx_file(path)) continue;
      const auto reader = open_reader(path, {.takes_documents = true});
      if (const auto rows = reader->map()) columns_.adopt_columns(find_columns(*reader, rows->values, path));
    }
  }

  void add_file(std::size_t number, const JobControl& control) {
    const std::string& path = inputs_.files[number];
    if (inputs_.is_filtered && pass_over(inputs_.shapes[number], path)) return;
    if (!inputs_.documents.empty()) {
      if (const auto& documents = inputs_.documents[number])
        add_rows(*read_mapped_documents(*documents), path == "-" ? "stdin" : path, false, control);
      return;
    }
    auto input = inputs_.open(path);
    const std::string name = input->name();
    ReadRequest request = dims_.request(options_.read, facts_);
    request.keep = columns_.fields_of(name);
    request.takes_documents = true;
    const InputFormat& format = detect_format(*input, request);
    formats_.push_back(&format);
    add_rows(*format.open(std::move(input), request), name, &format == &kHrxFormat, control);
  }

  [[nodiscard]] std::uint64_t rows_read() const { return rows_read_; }

  IngestSummary commit(const std::string& name) {
    if (!formats_.empty()) warn_of_idle_options(formats_, {options_.read}, name);
    IngestSummary summary{.dims = dims_.get(), .dtype = packer_ ? packer_->stored() : empty_type_};
    summary.max_rounding_error = packer_ ? packer_->max_error() : 0;
    if (inputs_.ids) inputs_.ids->expect_count(rows_read_, name, id_count_hint(options_.read));
    columns_.finish(name);
    if (!excluded_rows_.empty() && excluded_rows_.back() >= rows_read_) {
      throw data_error(fmt::format("`exclude_rows` lists row {}, but {} has {} rows", excluded_rows_.back(),
                                   name, rows_read_),
                       "rows count from 0");
    }
    const std::vector<bool> dropped = write_ids(name, summary);
    summary.columns = columns_.write(writer_, dropped);
    if (!options_.no_sketch && !writer_.has_documents()) write_sketches(writer_, summary.dims, summary.dtype);
    write_facts();
    if (!writer_.has_documents()) write_rows_checksum(writer_, summary.dims, summary.dtype);

    const hrx::Header header = writer_.finish(summary.dims, summary.dtype);
    summary.rows = header.rows;
    summary.dropped_rows = rows_read_ - header.rows;
    summary.bad_rows = header.bad_rows;
    summary.file_bytes = header.file_bytes;
    const WarningHandler& handler = options_.read.warn;
    if (summary.bad_rows == 1) warn(handler, "1 bad row keeps its number, but will never match");
    if (summary.bad_rows > 1) {
      warn(handler, fmt::format("{} bad rows keep their numbers, but will never match", summary.bad_rows));
    }
    if (inputs_.is_filtered && summary.rows == 0 && rows_read_ > 0)
      warn(handler, "no row of " + name + " passes the filter");
    if (options_.before_commit) options_.before_commit(summary);
    writer_.commit();
    return summary;
  }

 private:
  struct InputFile {
    std::string name;
    std::uint64_t first_row = 0;  // Among the rows that are read.
  };

  void add_rows(Reader& reader, const std::string& name, bool is_hrx, const JobControl& control) {
    const auto mapped = reader.map();
    // Even a file without rows may state a dimension and a type.
    if (mapped && mapped->values.rows == 0) {
      const RowBlock shape = dims_.admit(mapped->values, name);
      if (!packer_) empty_type_ = type_for(shape, is_hrx);
    }
    files_.insert_or_assign(writer_.rows(), InputFile{name, rows_read_});
    columns_.begin_file(
        name, is_hrx && mapped ? std::optional{find_columns(reader, mapped->values, name)} : std::nullopt);
    while (const auto chunk = reader.next()) {
      const bool skip_bad = options_.read.skip_bad || reader.declares_bad_rows();
      if (!skip_bad && chunk->values.dims == 0) chunk->refuse_bad_rows(name);
      const bool has_documents = !chunk->documents.empty();
      if (options_.read.documents && !has_documents) throw plain_rows_error(name, {});
      if (writer_.rows() != 0 && writer_.has_documents() != has_documents)
        throw mixed_rows_error(name, has_documents);
      for_each_passing_run(*chunk, [&](RowChunk run, Slice rows) {
        // Documents that lengths have grouped come from a corpus, which has applied any prefix.
        run.values = inputs_.documents.empty() ? dims_.admit(run.values, name)
                                               : dims_.admit_narrowed(run.values, name);
        add_ids(*chunk, rows);
        columns_.add(*chunk, rows);
        if (has_documents) return add_documents(run, name, is_hrx, skip_bad);
        writer_.append(packer_for(run.values, name, is_hrx).pack(run, name, skip_bad));
      });
      // Reading ids and columns maps pages of the input. Release them, to keep memory use flat.
      if (is_hrx && mapped && mapped->values.file != nullptr) mapped->values.file->release_pages();
      control.advance(chunk->values.rows);
    }
    merge_facts(facts_, reader.facts);
  }

  // Returns whether the filter leaves out the whole file, which then need not be read.
  bool pass_over(const RowBlock& shape, const std::string& name) {
    if (shape.rows == 0 || !contains_all(inputs_.left_out, {rows_read_, rows_read_ + shape.rows}))
      return false;
    dims_.admit_narrowed(shape, name);
    if (!packer_ && !options_.store) empty_type_ = shape.dtype;
    columns_.skip(shape.rows);
    rows_read_ += shape.rows;
    return true;
  }

  // Calls add(run, rows) for each run of the chunk's rows that pass the filter, and counts them all as read.
  template <typename Add>
  void for_each_passing_run(const RowChunk& chunk, const Add& add) {
    const auto is_left_out = [&](std::size_t i) { return inputs_.left_out.contains(rows_read_ + i); };
    for (Slice rows; rows.begin < chunk.values.rows; rows.begin = rows.end) {
      while (rows.end < chunk.values.rows && is_left_out(rows.end) == is_left_out(rows.begin)) ++rows.end;
      if (is_left_out(rows.begin)) {
        columns_.skip(rows.size());
        continue;
      }
      std::vector<BadRow> bad;
      for (const auto& [index, reason] : chunk.bad) {
        if (index >= rows.begin && index < rows.end) bad.push_back({index - rows.begin, reason});
      }
      add(RowChunk{.values = chunk.values.slice(rows.begin, rows.size()),
                   .first_row = chunk.first_row + rows.begin,
                   .bad = bad,
                   .lines = chunk.lines.subspan(chunk.lines.empty() ? 0 : rows.begin),
                   .documents = chunk.documents.empty() ? DocumentBlock{}
                                                        : chunk.documents.slice(rows.begin, rows.size())},
          rows);
    }
    rows_read_ += chunk.values.rows;
  }

  void add_documents(const RowChunk& chunk, const std::string& name, bool is_hrx, bool skip_bad) {
    RowBlock all = chunk.documents.extent();
    all.dims = dims_.get();
    RowPacker& packer = packer_for(all, name, is_hrx);
    for (std::size_t i = 0; i < chunk.values.rows; ++i) {
      writer_.append(packer.pack_document(chunk, i, name, skip_bad));
      writer_.end_document();
    }
  }

  // For messages: where a row that was written lies in its input.
  [[nodiscard]] std::string place_of(std::uint64_t written) const {
    const auto& [first_written, file] = *std::prev(files_.upper_bound(written));
    std::uint64_t row = 0;
    for (std::uint64_t passed = first_written;
         inputs_.left_out.contains(file.first_row + row) || passed++ < written;)
      ++row;
    return fmt::format("{}: row {}", file.name, row);
  }

  void read_excluded_rows(const std::string& path) {
    ListReader list{path, ListOf::kRows};
    while (const auto row = list.next_row()) excluded_rows_.push_back(*row);
  }

  void write_facts() {
    if (facts_.value_names.size() > dims_.get()) facts_.value_names.resize(dims_.get());  // For a prefix.
    std::string names;
    for (const std::string& name : facts_.value_names) names += name + "\n";
    if (!facts_.metric.empty()) writer_.write_section(hrx::kMetric, facts_.metric, hrx::Need::kSkippable);
    if (!names.empty()) writer_.write_section(hrx::kValueNames, names, hrx::Need::kSkippable);
  }

  void add_ids(const RowChunk& chunk, Slice rows) {
    if (inputs_.ids) inputs_.ids->read(rows_read_ + rows.begin, rows.size(), listed_ids_);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const std::string_view id = inputs_.ids ? listed_ids_[i] : chunk.ids[rows.begin + i];
      if (!id.empty() && !std::ranges::binary_search(excluded_rows_, writer_.rows() + i))
        ids_.set(writer_.rows() + i, id);
    }
  }

  // Removes the excluded and duplicate rows from the file, and writes the ids of the rest. Returns a flag for
  // each row read that tells whether it was removed, or nothing if none was.
  std::vector<bool> write_ids(const std::string& name, IngestSummary& summary) {
    IngestedIds ids{std::move(ids_), writer_.rows(), excluded_rows_};
    if (ids.empty() && writer_.rows() != 0 &&
        (!excluded_ids_.empty() || options_.duplicates != Duplicates::kKeep)) {
      throw usage_error(fmt::format("{} compares ids, but {} has none",
                                    excluded_ids_.empty() ? "`duplicates`" : "`exclude_ids`", name),
                        "give `ids` or `id_field`");
    }
    const auto file_of = [&](std::uint64_t row) { return std::prev(files_.upper_bound(row))->second.name; };
    const auto place = std::bind_front(&Ingester::place_of, this);
    const auto on_replaced = [&](std::uint64_t old_row, std::uint64_t new_row) {
      columns_.refuse_loss(file_of(old_row), file_of(new_row));
    };
    if (!ids.empty()) {
      for (ListReader& list : excluded_ids_) ids.exclude(list, options_.read.warn);
      summary.duplicate_ids =
          ids.settle_duplicates(options_.duplicates, place, on_replaced, options_.read.warn);
    }
    if (!ids.dropped().empty()) writer_.drop(ids.dropped(), summary.dims, summary.dtype);
    summary.has_ids = ids.write(writer_);
    return ids.dropped();
  }

  // The type to store: the one that the options ask for, or else the narrowest that holds these rows exactly.
  [[nodiscard]] DType type_for(const RowBlock& values, bool is_hrx) const {
    if (options_.store) return *options_.store;
    if (options_.normalize) return DType::kF32;
    const bool may_narrow =
        values.dtype == DType::kF32 && !is_hrx && (!packer_ || packer_->stored() != DType::kF32);
    return may_narrow && fits_f16(values) ? DType::kF16 : values.dtype;
  }

  RowPacker& packer_for(const RowBlock& values, const std::string& name, bool is_hrx) {
    const std::uint32_t dims = dims_.get();
    const DType wanted = type_for(values, is_hrx);
    if (!packer_) packer_.emplace(wanted, dims, options_.normalize);
    const DType before = packer_->stored();
    if (common_type(before, wanted) == before) return *packer_;

    // Rewrite the rows so far in a wider type that also holds the new ones. That loses nothing.
    packer_.emplace(common_type(before, wanted), dims, false);
    const std::size_t row_bytes = dims * value_bytes(before);
    const SpillBuffer earlier = writer_.take_rows(row_bytes);
    std::vector<std::byte> buffer(kChunkBytes / row_bytes * row_bytes);
    for (std::uint64_t done = 0; done < earlier.size(); done += buffer.size()) {
      const std::size_t bytes = std::min<std::uint64_t>(buffer.size(), earlier.size() - done);
      earlier.copy(done, bytes, buffer.data());
      writer_.append(
          packer_->pack({.values = {buffer.data(), bytes / row_bytes, dims, before, row_bytes}}, name, true));
    }
    return *packer_;
  }

  IngestInputs& inputs_;
  const IngestOptions& options_;
  hrx::Writer writer_;
  ColumnCollector columns_;
  std::uint64_t rows_read_ = 0;
  std::map<std::uint64_t, InputFile> files_;  // By the first row that they have written.
  std::vector<const InputFormat*> formats_;
  CommonDims dims_{options_.read};
  std::optional<RowPacker> packer_;  // Created at the first row.
  DType empty_type_ = options_.store.value_or(DType::kF16);
  IdList listed_ids_;
  IdBuffer ids_;
  std::vector<ListReader> excluded_ids_;
  std::vector<std::uint64_t> excluded_rows_;  // In order.
  FileFacts facts_;
};

// Throws rather than replace a file that has rows with an empty one. An empty input usually means that an
// earlier program in a pipeline failed.
void check_empty_input(const std::string& name, const std::string& output, const WarningHandler& handler) {
  if (const std::uint64_t rows = is_hrx_file(output) ? Corpus::open({output}).rows() : 0; rows > 0) {
    throw data_error(fmt::format("{} has no rows, but would replace the {} of {}", name, rows, output),
                     "delete that file first, if an empty one is what you want");
  }
  warn(handler, name + " has no rows");
}

}  // namespace

IngestSummary ingest(const std::vector<std::string>& inputs, const std::string& output,
                     const IngestOptions& options, const JobControl& control) {
  if (options.store && options.store != DType::kF16 && options.store != DType::kF32) {
    throw usage_error(
        fmt::format("rows can be stored as f16 or f32, but not as {}", name_of(*options.store)));
  }
  IngestInputs read{inputs, output, options};
  // Two appends at once would each start from the old file, and the later would undo the earlier.
  const Descriptor lock = lock_file(output);
  control.begin({"ingesting", "rows"});
  read.survey(options);
  Ingester ingester{read, output, options};
  for (std::size_t file = 0; file < read.files.size(); ++file) ingester.add_file(file, control);
  const std::string name = read.files.size() == 1 && read.files[0] != "-" ? read.files[0] : "the input";
  if (ingester.rows_read() == 0) check_empty_input(name, output, options.read.warn);
  return ingester.commit(name);
}

}  // namespace hrxdb
