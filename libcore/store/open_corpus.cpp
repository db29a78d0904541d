// Corpus::open: each file is mapped if its layout allows. A table is only described, and any other file is
// parsed once.
#include "store/open_corpus.h"

#include <algorithm>
#include <limits>
#include <map>
#include <utility>

#include "base/cancellation.h"
#include "formats/binary/formats.h"
#include "formats/documents.h"
#include "formats/format.h"
#include "formats/id_file.h"
#include "formats/input_paths.h"
#include "formats/tables/modules.h"
#include "formats/type_inference.h"
#include "io/spill_buffer.h"
#include "store/column_sections.h"
#include "store/corpus_impl.h"
#include "store/decoded_rows.h"
#include "store/file_columns.h"
#include "store/id_lookup.h"
#include "store/id_sections.h"
#include "store/input_rules.h"
#include "store/lengths.h"
#include "store/sketch_sections.h"

namespace hrxdb {
namespace {

// The memory for the parsed rows of all files together. Rows beyond it go to temporary files.
constexpr std::size_t kParsedMemoryBytes = std::size_t{64} << 20;

struct ParsedRows {
  SpillBuffer values;
  IdList ids;
};

class SegmentLoader {
 public:
  SegmentLoader(const ReadOptions& options, Corpus::Impl& corpus) : options_{options}, corpus_{corpus} {}

  // Appends the file's rows to the corpus, and returns its format.
  const InputFormat& add(std::unique_ptr<Input> input, const std::vector<KeptField>& keep) {
    const std::string name = input->name();
    if (corpus_.name.empty()) corpus_.name = name;
    ReadRequest request = dims_.request(options_, corpus_.facts);
    const InputFormat& format = detect_format(*input, request);
    request.keep = keep;
    // With a file of lengths, the rows are read as plain ones, and are grouped once all files are open.
    const bool has_lengths = !options_.lengths_path.empty();
    request.keeps_all = !has_lengths;
    request.takes_documents = true;
    request.options.documents = options_.documents && !has_lengths;
    const auto columns = std::make_shared<FileColumns>();
    Segment segment = format.open_table != nullptr && !has_lengths
                          ? describe(format.open_table(std::move(input), request))
                          : load(*format.open(std::move(input), request), name, *columns);
    if (request.options.documents && segment.values.rows != 0 && segment.documents.empty())
      throw plain_rows_error(name, request);
    columns->keys = partition_keys(name);
    columns->shared = shared_;
    for (const PartitionKey& key : columns->keys) key_types_[key.name].add(key.datum());
    segment.columns = columns;
    segment.are_bad_rows_settled = options_.skip_bad || &format == &kHrxFormat;
    segment.format = &format;
    corpus_.append(std::move(segment));
    return format;
  }

  void finish() {
    corpus_.dims = dims_.get();
    corpus_.whole_dims = dims_.whole_dims();
    shared_->parsed.finish();
    for (const auto& [name, inference] : key_types_) shared_->key_types[name] = inference.type();
    if (!options_.lengths_path.empty()) group_by_lengths(corpus_, lengths_, options_.lengths_path);
    if (corpus_.has_documents) {
      refuse_empty_documents(corpus_);
    } else {
      DecodedRows::reserve(corpus_.segments);
    }
  }

 private:
  Segment describe(const std::shared_ptr<const TableFile>& table) {
    RowBlock values = dims_.admit(table->shape, table->name);
    merge_facts(corpus_.facts, table->facts);
    values.stride_bytes = values.row_bytes();
    if (!options_.documents || values.rows == 0)
      return {.values = values, .name = table->name, .table = table};

    // The file's description does not say where each document lies, so they cannot be decoded in pieces.
    FileColumns unused;
    Segment segment = parse(*table->read_documents(), table->name, unused);
    if (segment.values.rows != values.rows)
      throw file_error(table->name, "the file does not have as many rows as it says");
    segment.table = table;
    return segment;
  }

  Segment load(Reader& reader, const std::string& name, FileColumns& columns) {
    corpus_.skip_bad = corpus_.skip_bad || reader.declares_bad_rows();
    auto mapped = reader.map();
    Segment segment =
        mapped ? use_in_place(reader, std::move(*mapped), name, columns) : parse(reader, name, columns);
    merge_facts(corpus_.facts, reader.facts);
    return segment;
  }

  Segment use_in_place(const Reader& reader, MappedRows mapped, const std::string& name,
                       FileColumns& columns) {
    const RowBlock values = dims_.admit(mapped.values, name);
    // The stored sketches and checksum are those of whole rows, and say nothing of a prefix.
    const bool is_whole = values.dims == mapped.values.dims;
    const auto id_index = find_id_index(reader, mapped.values, name);
    columns.stored = find_columns(reader, mapped.values, name);
    mapped.documents.vectors.dims = values.dims;
    return {.values = values,
            .name = name,
            .owner = std::move(mapped.owner),
            .ids = mapped.ids,
            .sketches = is_whole ? find_sketches(reader, values, name) : kernels::cpu::SketchViews{},
            .id_index = id_index ? std::make_shared<const StoredIdIndex>(*id_index) : nullptr,
            .stored_checksum = is_whole ? mapped.checksum : std::nullopt,
            .documents = mapped.documents};
  }

  Segment parse(Reader& reader, const std::string& name, FileColumns& columns) {
    const auto parsed = std::make_shared<ParsedRows>(ParsedRows{SpillBuffer{memory_left_}, {}});
    RowBlock all;
    std::vector<RowRange> documents;
    while (const auto chunk = reader.next()) {
      if (!options_.skip_bad) chunk->refuse_bad_rows(name);
      const RowBlock values = dims_.admit(chunk->values, name);
      all.dims = dims_.get();
      all.dtype = chunk->values.dtype;
      if (!chunk->documents.empty()) {
        for (std::uint64_t i = 0; i < chunk->values.rows; ++i) {
          RowBlock vectors = chunk->documents[i];
          vectors.dims = values.dims;
          parsed->values.write(vectors);
          const std::uint64_t first = documents.empty() ? 0 : documents.back().end;
          documents.push_back({first, first + vectors.rows});
        }
      } else if (chunk->values.dims == 0) {
        const std::vector<float> nan(all.dims, std::numeric_limits<float>::quiet_NaN());
        for (std::uint64_t i = 0; i < chunk->values.rows; ++i) {
          parsed->values.write(nan.data(), all.row_bytes());
        }
      } else {
        parsed->values.write(values);
      }
      for (std::size_t i = 0; i < chunk->ids.size(); ++i) parsed->ids.set(all.rows + i, chunk->ids[i]);
      if (!chunk->lines.empty()) {
        if (all.rows == 0) columns.first_parsed = shared_->parsed.rows();
        shared_->parsed.add(*chunk);
      }
      all.rows += chunk->values.rows;
    }
    all.data = parsed->values.finish().data();
    all.stride_bytes = all.row_bytes();
    all.file = parsed->values.file();
    if (all.file == nullptr) memory_left_ -= parsed->values.size();
    Segment segment{.values = all, .name = name, .owner = parsed, .ids = parsed->ids.view()};
    if (documents.empty()) return segment;
    segment.values.rows = documents.back().end;
    set_document_ranges(segment, std::move(documents));
    return segment;
  }

  const ReadOptions& options_;
  Corpus::Impl& corpus_;
  std::shared_ptr<SharedColumns> shared_ = std::make_shared<SharedColumns>();
  std::map<std::string, TypeInference> key_types_;
  CommonDims dims_{options_};
  const std::vector<std::uint32_t> lengths_ =
      options_.lengths_path.empty() ? std::vector<std::uint32_t>{} : read_lengths(options_.lengths_path);
  std::size_t memory_left_ = kParsedMemoryBytes;
};

void attach_ids(Corpus::Impl& corpus, const std::shared_ptr<const IdFile>& ids, const ReadOptions& options) {
  ids->expect_count(corpus.rows, corpus.segments.size() > 1 ? "the corpus" : corpus.name,
                    id_count_hint(options));
  for (Segment& segment : corpus.segments) {
    segment.id_file = ids;
    segment.first_id = segment.first_row;
  }
  corpus.has_ids = true;
}

}  // namespace

Corpus open_corpus(const std::vector<std::string>& paths, const CorpusInputs& inputs,
                   const ReadOptions& options) {
  CorpusOrigin origin{.files = std::vector<StampedFile>(inputs.files.begin(), inputs.files.end()),
                      .options = options,
                      .paths = paths};
  if (!options.ids_path.empty()) origin.ids.emplace_back(options.ids_path);
  if (!options.lengths_path.empty()) origin.lengths.emplace_back(options.lengths_path);
  // Open the ids file first, so that a mistyped name is reported before a long parse.
  const auto ids =
      inputs.ids || options.ids_path.empty() ? inputs.ids : std::make_shared<const IdFile>(options.ids_path);

  auto impl = std::make_shared<Corpus::Impl>(
      Corpus::Impl{.skip_bad = options.skip_bad, .warn = options.warn, .origins = {origin}});
  SegmentLoader loader{options, *impl};
  std::vector<const InputFormat*> formats;
  formats.reserve(inputs.files.size());
  for (const std::string& path : inputs.files) formats.push_back(&loader.add(inputs.open(path), inputs.keep));
  loader.finish();
  warn_of_idle_options(formats, {options}, impl->name);
  impl->refuse_unsettled_bad_rows();
  if (ids) attach_ids(*impl, ids, options);
  warn_of_repeated_ids(*impl);
  return Corpus::Impl::share(std::move(impl));
}

Corpus Corpus::open(const std::vector<std::string>& paths, const ReadOptions& options) {
  return open_corpus(paths, {expand_paths(paths, options)}, options);
}

Corpus Corpus::from_arrow(ArrowArrayStream& stream, const ReadOptions& options) {
  const std::string name = "the table";
  Descriptor file = open_temporary_file();
  const auto write = [&](std::string_view bytes) {
    throw_if_cancelled();
    write_all(file.get(), bytes, temporary_folder());
  };
  save_arrow_stream(stream, write, name);
  const auto saved = std::make_shared<const MappedFile>(file.release(), name);
  const auto open = [&](const std::string& /*name*/) {
    return std::make_unique<Input>(Input::replay(saved));
  };
  ReadOptions as_arrow = options;
  as_arrow.format = kArrowFormat.name;
  return open_corpus({name}, {.files = {name}, .open = open}, as_arrow);
}

}  // namespace hrxdb
