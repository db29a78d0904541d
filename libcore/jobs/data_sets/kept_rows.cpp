// Works out which files the new data set has, and fills a hidden folder with them.
#include "jobs/data_sets/kept_rows.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "base/errors.h"
#include "base/text.h"
#include "formats/format.h"
#include "hrxdb/column.h"
#include "hrxdb/jobs.h"
#include "jobs/data_sets/file_copies.h"
#include "records/output/flat_table.h"
#include "records/output/output_format.h"
#include "store/file_columns.h"

namespace hrxdb::jobs {
namespace {

namespace fs = std::filesystem;

// Hugging Face's datasets and Spark look for these next to the data. None of them says anything of single
// rows.
constexpr std::string_view kCompanionFiles =
    "state.json dataset_info.json dataset_dict.json _SUCCESS _common_metadata";
// Each holds up to a row group of the new file in memory.
constexpr unsigned kMostWriters = 3;
constexpr const char* kTableHint = "name one file that ends in .parquet instead";

fs::path normal(const fs::path& path) {
  const fs::path full = fs::absolute(path).lexically_normal();
  return full.has_filename() ? full : full.parent_path();
}

bool is_within(const fs::path& path, const fs::path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

bool names_folder(const std::string& path) {
  const auto claims = [suffix = Input::suffix_of(path)](const InputFormat* format) {
    return has_suffix(*format, suffix);
  };
  std::error_code missing;
  return path.ends_with('/') || fs::is_directory(path, missing) ||
         std::ranges::none_of(all_formats(), claims);
}

void refuse_place_within(const std::string& path, const Corpus& corpus) {
  for (const CorpusOrigin& origin : corpus.impl().origins) {
    for (const std::string& input : origin.paths) {
      std::error_code missing;
      if (input == "-" || !is_within(fs::weakly_canonical(normal(path), missing),
                                     fs::weakly_canonical(normal(input), missing)))
        continue;
      throw usage_error(fmt::format("{}: `kept_out` would change {}, which the job reads", path, input),
                        "write it elsewhere, and move it afterwards");
    }
  }
}

// The deepest folder that holds all the named files and directories.
fs::path common_folder(const Corpus& corpus) {
  std::optional<fs::path> common;
  for (const CorpusOrigin& origin : corpus.impl().origins) {
    for (const std::string& path : origin.paths) {
      const fs::path folder = fs::is_directory(path) ? normal(path) : normal(path).parent_path();
      for (common = common.value_or(folder); !is_within(folder, *common);) common = common->parent_path();
    }
  }
  return common.value_or("");
}

// The `key=value` folders of the user's path that lie above the layout. They are columns too, and must not be
// lost.
fs::path keys_above(const std::string& file, const fs::path& within, const fs::path& target) {
  fs::path keys;
  for (const fs::path& folder : fs::path{file}.parent_path()) {
    const std::string name = folder.string().substr(0, folder.string().find('=') + 1);
    const auto has_key = [&](const fs::path& part) { return part.string().starts_with(name); };
    if (name.size() > 1 && std::ranges::none_of(within, has_key) && std::ranges::none_of(target, has_key))
      keys /= folder;
  }
  return keys;
}

// The companion files in the folders that lead from the root to a file, leaving out folders already `seen`.
std::vector<fs::path> companions_of(const fs::path& root, const fs::path& file, std::set<fs::path>& seen) {
  std::vector<fs::path> companions;
  for (fs::path folder = file.parent_path(); seen.insert(folder).second; folder = folder.parent_path()) {
    for (const std::string_view name : split(kCompanionFiles, ' ')) {
      if (fs::is_regular_file(root / folder / name)) companions.push_back(folder / name);
    }
  }
  return companions;
}

// Every column of the corpus's tables, the vector too, and the partition keys.
Headings table_headings(const Corpus& corpus) {
  std::vector<std::string> names;
  const auto add = [&](const std::string& name) {
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  };
  for (const Segment& segment : corpus.impl().segments) {
    for (const TableField& field : segment.table->fields) {
      if (field.is_column) add(field.name);
    }
  }
  for (const std::string& name : column_names(corpus)) {
    if (std::ranges::none_of(names,
                             [&](const std::string& column) { return name.starts_with(column + "."); }))
      add(name);
  }
  Headings headings{{}, {.corpus = corpus}};
  headings.skip_cell();
  for (const std::string& name : names) headings.add_column(0, name, name);
  return headings;
}

bool has_only_tables(const Corpus& corpus) {
  const auto is_table = [](const Segment& segment) { return segment.table && !segment.id_file; };
  return corpus.rows() > 0 && std::ranges::all_of(corpus.impl().segments, is_table);
}

}  // namespace

KeptRows::KeptRows(Corpus corpus, std::string path, const std::optional<Corpus>& against,
                   const std::string& output)
    : corpus_{std::move(corpus)}, path_{std::move(path)}, is_folder_{names_folder(path_)} {
  if (path_ == "-" || (!fs::is_directory(path_) && !OutputFile::target_of(normal(path_)))) {
    throw usage_error(path_ + ": `kept_out` needs a folder or a regular file");
  }
  if (is_folder_ && !output.empty() && output != "-" && is_within(normal(output), normal(path_)))
    throw usage_error(
        fmt::format("{}: `output` cannot be in {}, which is for the kept rows alone", output, path_));
  refuse_place_within(path_, corpus_);
  if (against) refuse_place_within(path_, *against);
  is_folder_ ? plan_folder() : plan_file();
  const StagedFolder trial{path_};
  // Shards that conflict would give a data set that nothing can read.
  if (!has_only_tables(corpus_)) {
    std::ignore = columns_named(corpus_, {"*"});
  } else if (copies_.size() != 1 || is_folder_) {
    const TableFormat format =
        is_folder_ ? TableFormat::kArrow : table_format_of(path_).value_or(TableFormat::kArrow);
    const FlatTable table{format, trial.place_for("trial"), table_headings(corpus_), {.corpus = corpus_}};
  }
}

void KeptRows::plan_folder() {
  if (fs::exists(normal(path_)) && (!fs::is_directory(path_) || !fs::is_empty(path_))) {
    throw usage_error(path_ + ": `kept_out` makes a new folder, but this name is taken",
                      "remove it first, or choose another name");
  }
  const std::vector<Segment>& segments = corpus_.impl().segments;
  if (const auto other = std::ranges::find_if_not(segments, can_copy_file); other != segments.end()) {
    throw usage_error(fmt::format("{}: `kept_out` cannot copy part of {} into a folder", other->name,
                                  other->id_file ? "a file with `ids`" : "this kind of file"),
                      kTableHint);
  }

  const fs::path root = common_folder(corpus_);
  std::set<fs::path> taken;
  std::set<fs::path> folders;
  const auto add = [&](const std::string& file, const fs::path& to, const Segment* rows) {
    if (!taken.insert(to).second)
      throw usage_error(file + " is named twice, so `kept_out` cannot give it one place", kTableHint);
    copies_.push_back({file, to, rows});
  };
  auto segment = segments.begin();
  for (const CorpusOrigin& origin : corpus_.impl().origins) {
    for (const StampedFile& file : origin.files) {
      if (!file.stamp)
        throw usage_error(file.path + ": `kept_out` cannot give a stream a place in a folder", kTableHint);
      const fs::path within = normal(file.path).lexically_relative(root);
      const fs::path above = keys_above(file.path, within, normal(path_));
      // A file without rows has no segment.
      add(file.path, above / within,
          segment != segments.end() && segment->name == file.path ? &*segment++ : nullptr);
      if (!fs::is_directory(origin.paths.front())) continue;
      for (const fs::path& companion : companions_of(root, within, folders))
        add(root / companion, above / companion, nullptr);
    }
  }
}

void KeptRows::plan_file() {
  const std::vector<Segment>& segments = corpus_.impl().segments;
  const fs::path name = fs::path{path_}.filename();
  if (segments.size() == 1 && Input::suffix_of(segments[0].name) == Input::suffix_of(path_) &&
      can_copy_file(segments[0]) && partition_keys(segments[0].name).empty() &&
      (compression_of(path_) == Compression::kNone || segments[0].columns->first_parsed)) {
    copies_.push_back({segments[0].name, name, segments.data()});
    return;
  }
  // Any other conversion reads the vectors from the corpus, which has only their prefix.
  if (corpus_.impl().whole_dims != 0 && !(table_format_of(path_) && has_only_tables(corpus_))) {
    throw usage_error(path_ + ": with `prefix`, `kept_out` cannot convert the whole rows to one such file",
                      "name a folder, which gets a copy of each file");
  }
  const bool has_columns = corpus_.has_ids() || !column_names(corpus_).empty();
  const std::string suffix = Input::suffix_of(path_);
  if (table_format_of(path_) || has_word(kJsonlOutput.suffixes, suffix) ||
      (!has_columns && has_word(".npy .fvecs .fbin", output_suffix(path_))))
    return;
  throw usage_error(
      fmt::format("{}: `kept_out` cannot write these rows and their columns as one {} file", path_, suffix),
      "name a folder, or a file that ends in .parquet, .arrow, .csv or .jsonl");
}

void KeptRows::write(const RowSet& left_out, const JobControl& control) {
  const StagedFolder& folder = staged_.emplace(path_);
  if (copies_.empty() && !is_folder_)
    return write_table(left_out, folder.place_for(fs::path{path_}.filename()), control);
  control.begin({"writing the kept rows", "files", copies_.size()});
  Parallel{std::min(available_threads(), kMostWriters)}.for_each(
      copies_.size(), [&](std::size_t i, unsigned /*thread*/) {
        const auto& [from, to, rows] = copies_[i];
        rows != nullptr ? copy_file(corpus_, *rows, left_out, folder.place_for(to))
                        : copy_bytes(from, folder.place_for(to));
        control.advance(1);
      });
}

void KeptRows::write_table(const RowSet& left_out, const std::string& path, const JobControl& control) const {
  control.begin({"writing the kept rows"});
  const std::optional<TableFormat> format = table_format_of(path);
  if (!format || !has_only_tables(corpus_)) {
    const auto out = open_output<RowRecord>({.path = path, .show = column_names(corpus_)});
    return gather(corpus_, {.filter = {.excluded = left_out}}, *out, {.is_cancelled = control.is_cancelled});
  }
  constexpr std::uint64_t kRowsPerPoll = 1024;
  FlatTable table{*format, path, table_headings(corpus_), {.corpus = corpus_}};
  for (std::uint64_t row = 0; row < corpus_.rows(); ++row) {
    if (!left_out.contains(row)) table.add({row_cell(row)});
    if (row % kRowsPerPoll == 0) control.advance(0);
  }
  table.finish().commit();
}

void KeptRows::commit() {
  if (staged_) is_folder_ ? staged_->commit() : staged_->commit_file(fs::path{path_}.filename());
  staged_.reset();
}

}  // namespace hrxdb::jobs
