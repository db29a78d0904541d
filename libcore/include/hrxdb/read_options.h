// How to read a file of vectors.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "hrxdb/error.h"
#include "hrxdb/types.h"

namespace hrxdb {

// The order in which several files become one table.
enum class FileOrder : std::uint8_t {
  kUnstated,      // As kGiven, but a file of ids is refused if it could be meant for another order.
  kGiven,         // As they are named, and within a directory as kNatural.
  kNatural,       // Numbers in names count as numbers: e2 comes before e10.
  kAlphabetical,  // Byte by byte, as Python's sorted() has it: e10 comes before e2.
};

// The defaults suit any file that describes itself.
struct ReadOptions {
  std::string format;               // Overrides detection.
  std::uint32_t dims = 0;           // For headerless files.
  std::optional<DType> dtype;       // For headerless files.
  std::string vector_field;         // A key, column, tensor or data set; a number is a 1-based column.
  std::string id_field;             // The same for the ids, or "none".
  std::string ids_path;             // One id a line, for all rows.
  bool skip_bad = false;            // Bad rows never match, instead of being an error.
  std::vector<std::string> ignore;  // Files that a directory does not stand for, such as the output.
  WarningHandler warn;  // The corpus keeps it, and may call it from any thread that uses the corpus.
  std::optional<bool> has_header;  // For a table in text whose first line could be a header or a row.
  FileOrder order = FileOrder::kUnstated;
  // If this is not 0, only the first so many values of each row count, as if the files were cut to that
  // width. A job cuts its queries to the prefix of its corpus.
  std::uint32_t prefix = 0;
  // Whether to read each row as a document of one or more vectors, for Metric::kMaxSim: a list of lists, or a
  // matrix of a 3-D array. An .hrx file of documents needs no option, and nor do the queries of a job.
  bool documents = false;
  // Makes documents of the rows of a plain matrix. This file lists how many vectors each has.
  std::string lengths_path;
};

}  // namespace hrxdb
