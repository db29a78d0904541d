// Describes files of vectors and indexes, and keeps the files of one job from overwriting each other.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "hrxdb/export.h"
#include "hrxdb/index.h"
#include "hrxdb/job.h"
#include "hrxdb/read_options.h"
#include "hrxdb/types.h"

namespace hrxdb {

// The names that ReadOptions::format takes.
HRXDB_API std::vector<std::string> input_formats();

// Numbers with names, in a fixed order.
using Figures = std::vector<std::pair<std::string, std::uint64_t>>;

struct ColumnDescription {
  std::string name;
  ColumnType type = ColumnType::kString;
  std::uint64_t nulls = 0;
};

// An entry of the section table of an .hrx or .hrxi file; see hrxdb(5).
struct SectionDescription {
  std::string name;
  bool is_required = false;
  std::uint64_t offset = 0;
  std::uint64_t bytes = 0;
  std::uint64_t checksum = 0;
};

struct IndexDescription {
  std::string type;
  Metric metric = Metric::kCosine;
  std::uint64_t seed = 0;
  std::uint64_t fingerprint = 0;  // Of its corpus.
  Figures parameters;             // Those of its type, such as "lists".
};

// hrxdb-info(1) explains each member.
struct FileDescription {
  std::string name;
  std::string format;
  std::uint64_t rows = 0;
  std::uint32_t dims = 0;
  DType dtype = DType::kF16;
  bool has_ids = false;
  bool in_place = false;
  // These two are known only if the file was read anyway, or states them.
  std::optional<std::uint64_t> bad_rows;
  std::optional<std::uint64_t> zero_rows;
  std::map<std::string, std::uint64_t> bytes;
  Figures gpu_bytes;

  // The rest is for .hrx and .hrxi files. For any other, the version is 0.
  std::uint32_t version = 0;
  std::uint64_t file_bytes = 0;
  std::vector<SectionDescription> sections;
  std::vector<unsigned> sketch_bits;
  unsigned head_length = 0;  // 0 if it has no head sketch.
  std::vector<ColumnDescription> columns;
  Figures id_index;
  std::optional<IndexDescription> index;
  std::optional<std::uint64_t> vectors;  // Set if the rows are documents: how many vectors they have in all.
};

// Describes each file, or each data file of a directory. It reads no more of a file than a search would at
// its start. With `verify` it reads everything, and a wrong checksum or a bad row is an error. If there is a
// JobControl::on_error, a file's error goes there, and the other files are still described.
HRXDB_API void describe(const std::vector<std::string>& paths, const ReadOptions& options, bool verify,
                        Sink<FileDescription>& out, const JobControl& control = {});
HRXDB_API FileDescription describe(const Index& index, bool verify = false);

// The files that one job reads and writes. List them all, and call check() before the job starts.
class HRXDB_API JobFiles {
 public:
  // `role` is what messages call the file, such as "the corpus". "-" is a standard stream, and an empty path
  // is no file.
  void reads(const std::string& role, const std::string& path);
  void reads(const std::string& role, const std::vector<std::string>& paths);
  // For files of vectors, or directories of them. check() adds the job's other inputs to `options.ignore`, so
  // that a file of queries in the corpus's directory does not become part of the corpus.
  void reads_rows(const std::string& role, const std::vector<std::string>& paths, ReadOptions& options);
  void writes(const std::string& role, const std::string& path);
  // For an output that may also be named as an input, if it is an .hrx file. That is how ingest adds rows.
  void rewrites(const std::string& role, const std::string& path);

  // Throws a usage error if standard input would be read twice, or if an output would replace an input or
  // another output, or would become part of an input directory.
  void check() const;
  // The same, and from then on no output of this process appears if one of the inputs has been written to.
  // Replacing an input by a rename does not count, as that leaves the open file as it was.
  void check_and_watch() const;
  // Throws if a watched input has changed. Call it before you print something yourself.
  static void expect_unchanged();

 private:
  struct NamedFile {
    std::string name;
    std::string path;
    ReadOptions* options = nullptr;  // Set if the path may be a directory.
    bool may_be_input = false;
  };

  void refuse_replacing(const NamedFile& output) const;

  std::vector<NamedFile> inputs_;
  std::vector<NamedFile> outputs_;
};

// Throws if a file of the corpus has been written to since it was opened. A program that keeps a corpus for
// long should ask before it searches, as reading a mapped file that has been cut short ends the process.
HRXDB_API void expect_unchanged(const Corpus& corpus);

// For an output that has only one format, whose suffix is `own`. Throws if the path has that of another
// format.
HRXDB_API void expect_suffix(const std::string& role, const std::string& path, std::string_view own,
                             const std::string& hint = {});

}  // namespace hrxdb
