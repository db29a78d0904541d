// The one interface through which corpora, ingest input and queries are read, whatever their format.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/id_list.h"
#include "base/row_block.h"
#include "formats/datum.h"
#include "hrxdb/read_options.h"

namespace hrxdb {

// Readers end a chunk at about this many bytes of values, so that it stays in cache for its consumer.
inline constexpr std::size_t kChunkBytes = std::size_t{1} << 19;

// What a file is read as. It picks the data set where a file holds both, and the options that hints name.
enum class Role : std::uint8_t { kCorpus, kQueries };

// What a list names.
enum class ListOf : std::uint8_t { kIds, kRows };

// As ReadOptions::id_field: the rows have no ids.
inline constexpr std::string_view kNoIdField = "none";

// What a file says about its rows, beyond their values and ids.
struct FileFacts {
  // The metric that the rows are meant for: our name for it, or else the file's own word. Empty if it has
  // none.
  std::string metric;
  // The columns that hold the vector's values, if they have names rather than numbers.
  std::vector<std::string> value_names;
  // The field that gave the ids. Empty if none did, and unset if the format has no fields.
  std::optional<std::string> id_field;
};

// A field to give with each row.
struct KeptField {
  std::string name;         // As ReadOptions::id_field names one.
  bool is_required = true;  // Otherwise it is absent in the rows of a file that lacks it.
};

struct ReadRequest {
  // A reader applies neither ids_path nor skip_bad: its consumer does. For queries, dims is the corpus's.
  ReadOptions options;
  Role role = Role::kCorpus;
  // For formats that state an array's shape. The others stop at kMaxDims.
  std::uint32_t max_dims = kMaxDims;
  std::vector<KeptField> keep;
  bool has_rules = false;  // Whether fields such as "k" are the rules of queries, which `keep` then asks for.
  // Set if a Parquet or Arrow file is only a list. Its items then come as the ids of rows whose value is 0.
  std::optional<ListOf> list_of;
  FileFacts earlier;  // Of the files that this one must agree with: earlier shards, or the queries' corpus.

  // What each option is called in this role, for hints.
  [[nodiscard]] std::string format_option() const { return option("`input_format`", "`query_format`"); }
  [[nodiscard]] std::string vector_option() const { return option("`vector_field`", "`query_field`"); }
  [[nodiscard]] std::string id_option() const { return option("`id_field`", "`query_id_field`"); }
  [[nodiscard]] std::string dtype_option() const { return option("`dtype`", "`query_dtype`"); }
  [[nodiscard]] std::string header_option() const { return option("`header`", "`query_header`"); }

 private:
  [[nodiscard]] const char* option(const char* corpus, const char* queries) const {
    return role == Role::kCorpus ? corpus : queries;
  }
};

// A row that has no values to give: null, of the wrong length, or not numbers.
struct BadRow {
  std::size_t index = 0;  // In its chunk.
  std::string reason;     // Follows "row 7 ": "is null", "has 3 values, but earlier rows have 4".
};

// Consecutive rows of one input. All chunks of an input have one type, which is never FP64, and one
// dimension, which is 0 only while every row so far is bad: under skip_bad, only if all are.
//
// A bad row holds NaN, so a format that can have bad rows yields floats. Readers do not look for NaN and
// infinity among the values: whoever touches the values next does.
struct Chunk {
  RowBlock values;
  std::uint64_t first_row = 0;           // In the input.
  IdView ids;                            // May be shorter than the chunk, or empty.
  std::span<const BadRow> bad;           // In row order.
  std::span<const std::uint64_t> lines;  // In text, the line on which each row starts; otherwise empty.
  const DatumList* kept = nullptr;       // ReadRequest::keep, row by row. Null if the format has no fields.

  // For messages: "docs.jsonl:8: row 7", or "docs.npy: row 7".
  [[nodiscard]] std::string place(const std::string& name, std::size_t index) const {
    const std::string line = lines.empty() ? "" : ":" + std::to_string(lines[index]);
    return name + line + ": row " + std::to_string(first_row + index);
  }
  // For the chunk's first bad row, whether the reader found it or a look at its values did.
  [[nodiscard]] Error bad_row_error(const std::string& name, std::size_t index) const {
    const bool reader_knows = !bad.empty() && bad[0].index == index;
    return {ErrorKind::kData,
            place(name, index) + " " + (reader_knows ? bad[0].reason : "holds NaN or infinity"),
            "`skip_bad` passes over such rows"};
  }
  // Throws if the reader found any.
  void refuse_bad_rows(const std::string& name) const {
    if (!bad.empty()) throw bad_row_error(name, bad[0].index);
  }
};

// Every row of an input, where it lies in a mapped file. Never FP64.
struct MappedRows {
  RowBlock values;
  IdView ids;
  std::shared_ptr<const void> owner;      // Keeps both alive, and values.file, after the reader has gone.
  std::optional<std::uint64_t> checksum;  // Of the values, if the file states one and they are held to it.
};

// A fault that spoils the rest of the input is thrown as an Error; one that spoils a row is a BadRow.
class Reader {
 public:
  virtual ~Reader() = default;

  // The next rows, at least one, or nothing at the end. They are valid until the next call.
  virtual std::optional<Chunk> next() = 0;

  // The alternative to next() where the layout allows it. It reads no rows.
  virtual std::optional<MappedRows> map() { return std::nullopt; }

  // Whether the file says that it was made under skip_bad, which then need not be asked for again.
  [[nodiscard]] virtual bool declares_bad_rows() const { return false; }

  // The section of an .hrx file that has this name. It is valid as long as the rows that map() gives, whose
  // `file` must check any part of it that is read.
  [[nodiscard]] virtual std::optional<std::span<const std::byte>> section(std::string_view /*name*/) const {
    return std::nullopt;
  }

  // Complete once map() or next() has given rows.
  FileFacts facts;
};

}  // namespace hrxdb
