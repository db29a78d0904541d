// Opens the inputs as a corpus, and keeps copies of those that are pipes for the second reading.
#include "jobs/ingest/ingest_inputs.h"

#include <algorithm>

#include "base/errors.h"
#include "formats/input_paths.h"
#include "hrxdb/column.h"
#include "io/file_stamp.h"
#include "jobs/row_filter.h"
#include "store/corpus_impl.h"
#include "store/open_corpus.h"

namespace hrxdb {

IngestInputs::IngestInputs(const std::vector<std::string>& paths, const std::string& output,
                           const IngestOptions& options) {
  ReadOptions listing = options.read;
  listing.ignore.push_back(output);
  const std::vector<ColumnSource>& column_files = options.columns.files;
  files = expand_paths(paths, listing, column_files.empty() ? "" : column_files[0].source);
}

void IngestInputs::survey(const IngestOptions& options) {
  if (!options.read.ids_path.empty()) ids = std::make_shared<const IdFile>(options.read.ids_path);
  is_filtered = !options.where.empty() || !options.only_id_paths.empty() || !options.only_row_paths.empty() ||
                options.excluded.bitmap();
  const bool has_lengths = !options.read.lengths_path.empty();
  is_read_twice_ = is_filtered || has_lengths ||
                   std::ranges::count(options.columns.fields, "*", &ColumnSource::source) > 0;
  if (!is_read_twice_) return;

  CorpusInputs inputs{files, std::bind_front(&IngestInputs::open, this), ids};
  for (const ColumnSource& field : options.columns.fields) inputs.keep.push_back({field.source, false});
  // The second reading gives the warnings about the files themselves.
  bool is_open = false;
  ReadOptions read = options.read;
  read.warn = [&](const std::string& message) {
    warn(is_open || has_lengths ? options.read.warn : nullptr, message);
  };
  const Corpus corpus = open_corpus(files, inputs, read);
  is_open = true;
  column_names = hrxdb::column_names(corpus);

  if (is_filtered)
    left_out = jobs::excluded_by({.where = options.where,
                                  .exclude_rows = options.excluded_row_paths,
                                  .only_rows = options.only_row_paths,
                                  .only_ids = options.only_id_paths,
                                  .excluded = options.excluded},
                                 corpus);
  const std::vector<Segment>& segments = corpus.impl().segments;
  for (auto segment = segments.begin(); const std::string& path : files) {
    const bool has_rows = segment != segments.end() && segment->name == (path == "-" ? "stdin" : path);
    if (has_lengths) documents.emplace_back();
    if (has_lengths && has_rows)
      documents.back() = {
          .values = segment->values, .owner = segment->owner, .documents = segment->documents};
    const RowBlock values = has_rows ? segment++->values : RowBlock{};
    shapes.push_back({.rows = values.rows, .dims = values.dims, .dtype = values.dtype});
  }
}

std::unique_ptr<Input> IngestInputs::open(const std::string& path) {
  if (!is_read_twice_ || FileStamp::of(path)) return std::make_unique<Input>(path);
  std::shared_ptr<const MappedFile>& saved = saved_pipes_[path];
  if (!saved) saved = Input{path}.map_rest();
  return std::make_unique<Input>(Input::replay(saved));
}

}  // namespace hrxdb
