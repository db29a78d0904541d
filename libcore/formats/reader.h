// The interface that the reader of every input format implements. Corpora and queries are both
// read through it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/document_block.h"
#include "base/id_list.h"
#include "base/row_block.h"
#include "formats/datum.h"
#include "hrxdb/read_options.h"

namespace hrxdb {

// Ends the reason for a row that is bad only because it has several vectors.
inline constexpr std::string_view kUnlessMaxSim = "unless the metric is maxsim";
inline constexpr const char* kDocumentsHint =
    "if the rows are documents, search the file with `metric` maxsim, or ingest or describe it with "
    "`documents`";

// Readers end a chunk at about this many bytes of values, so that it stays in cache for its consumer.
inline constexpr std::size_t kChunkBytes = std::size_t{1} << 19;

// Whether a file is read as the corpus or as queries. This picks the data set in a file that has both, and
// decides which options an error's hint names.
enum class Role : std::uint8_t { kCorpus, kQueries };

// What the items of a list are; see list_file.h.
enum class ListOf : std::uint8_t { kIds, kRows };

// The value of ReadOptions::id_field that means "read no ids".
inline constexpr std::string_view kNoIdField = "none";

// Metadata that a reader finds in a file, besides the rows and their ids.
struct FileFacts {
  // The metric that the file states, or "". It is our name for the metric if there is one, else
  // the file's own.
  std::string metric;
  // The names of the vector's columns, if they are words such as "tempo" and not a series such as "e0", "e1".
  std::vector<std::string> value_names;
  // The field that supplied the ids. It is "" if none did, and unset if the format has no fields.
  std::optional<std::string> id_field;
};

// A field whose value the caller wants with each row.
struct KeptField {
  std::string name;         // A name or a column number, as in ReadOptions::id_field.
  bool is_required = true;  // If false, a file may lack the field, and its values are then kAbsent.
  // By default a field that the user keeps is not guessed to be the id or the vector.
  bool sways_choice = true;
};

struct ReadRequest {
  // Readers leave ids_path, skip_bad and prefix for their caller to apply. For queries, dims is the width of
  // the corpus's files.
  ReadOptions options;
  Role role = Role::kCorpus;
  // The limit for formats whose header states a shape. The others always use kMaxDims.
  std::uint32_t max_dims = kMaxDims;
  std::vector<KeptField> keep;
  bool keeps_all = false;   // Whether to fill in RowChunk::named.
  bool has_vectors = true;  // False for a Parquet or Arrow file of which only columns are wanted.
  bool has_rules = false;   // Whether fields such as "k" are per-query rules. If so, `keep` lists them.
  // Set to read a Parquet or Arrow file as a list. Each item is then the id of a dummy row.
  std::optional<ListOf> list_of;
  // The metadata that this file must agree with: that of earlier shards or, for queries, of the corpus.
  FileFacts earlier;
  // Whether the caller looks at RowChunk::documents. If not, an .hrx file of documents is refused.
  bool takes_documents = false;

  // The name of each option for this role, for use in hints.
  [[nodiscard]] std::string format_option() const { return option("`input_format`", "`query_format`"); }
  [[nodiscard]] std::string vector_option() const { return option("`vector_field`", "`query_field`"); }
  [[nodiscard]] std::string id_option() const { return option("`id_field`", "`query_id_field`"); }
  [[nodiscard]] std::string dtype_option() const { return option("`dtype`", "`query_dtype`"); }
  [[nodiscard]] std::string keep_option() const { return option("`keep`", "`query_show`"); }
  [[nodiscard]] std::string lengths_option() const { return option("`lengths`", "`query_lengths`"); }
  [[nodiscard]] std::string header_option() const { return option("`header`", "`query_header`"); }

 private:
  [[nodiscard]] const char* option(const char* corpus, const char* queries) const {
    return role == Role::kCorpus ? corpus : queries;
  }
};

// A row that could not be read, because it is null, has the wrong length or does not hold numbers.
struct BadRow {
  std::size_t index = 0;  // Its position in its chunk.
  std::string reason;  // Worded to follow "row 7 ", such as "is null" or "has 3 values, but 4 are expected".
};

// Consecutive rows of one input. All chunks of an input have the same type, never FP64, and the same
// dimension. The dimension is 0 if no good row has been seen yet; with skip_bad, that happens only if all
// rows are bad.
//
// A bad row is filled with NaN, so formats that can have bad rows yield floats. Readers do not check the
// values for NaN and infinity. That is left to the caller, which reads them anyway.
struct RowChunk {
  RowBlock values;
  std::uint64_t first_row = 0;           // The number of its first row within the input.
  IdView ids;                            // May be shorter than the chunk, or empty.
  std::span<const BadRow> bad;           // In row order.
  std::span<const std::uint64_t> lines;  // In text, the line on which each row starts; otherwise empty.
  // The values for ReadRequest::keep, row by row. Null if the format has no fields.
  const DatumList* kept = nullptr;
  // With ReadRequest::keeps_all, every field but the vector. It may be null if there is none.
  const NamedDatums* named = nullptr;
  // If the rows are documents, they are here, and `values` is only their shape. A bad one has no vectors.
  DocumentBlock documents;

  // The one vector of a plain row, or those of a document.
  [[nodiscard]] RowBlock vectors_of(std::size_t index) const {
    return documents.empty() ? values.slice(index, 1) : documents[index];
  }

  // For messages: "docs.jsonl:8: row 7", or "docs.npy: row 7".
  [[nodiscard]] std::string place(const std::string& name, std::size_t index) const {
    const std::string line = lines.empty() ? "" : ":" + std::to_string(lines[index]);
    return name + line + ": row " + std::to_string(first_row + index);
  }
  // The error for the chunk's first bad row, whether the reader marked it or the caller found NaN in it.
  [[nodiscard]] Error bad_row_error(const std::string& name, std::size_t index) const {
    const bool reader_knows = !bad.empty() && bad[0].index == index;
    return {ErrorKind::kData,
            place(name, index) + " " + (reader_knows ? bad[0].reason : "holds NaN or infinity"),
            reader_knows && bad[0].reason.ends_with(kUnlessMaxSim) ? kDocumentsHint
                                                                   : "`skip_bad` passes over such rows"};
  }
  // Throws if the reader marked any row as bad.
  void refuse_bad_rows(const std::string& name) const {
    if (!bad.empty()) throw bad_row_error(name, bad[0].index);
  }
};

// All the rows of an input, used in place in a mapped file. They are never FP64.
struct MappedRows {
  RowBlock values;
  IdView ids;
  // Keeps the rows, the ids and values.file alive after the reader is destroyed.
  std::shared_ptr<const void> owner;
  // The checksum of all the values, if the file stores one and its pages are verified.
  std::optional<std::uint64_t> checksum;
  DocumentBlock documents;  // As in RowChunk.
};

// A problem that affects one row is reported as a BadRow. One that affects the rest of the input
// throws an Error.
class Reader {
 public:
  virtual ~Reader() = default;

  // The next rows, at least one, or nothing at the end. They are valid until the next call.
  virtual std::optional<RowChunk> next() = 0;

  // Returns all rows at once, without reading them, if they can be used in place. Otherwise use next().
  virtual std::optional<MappedRows> map() { return std::nullopt; }

  // Whether the file was written with skip_bad, so that the user need not give that option again.
  [[nodiscard]] virtual bool declares_bad_rows() const { return false; }

  // The named section of an .hrx file. It is valid as long as the rows from map(). Before reading any part of
  // it, pass that part to values.file->check().
  [[nodiscard]] virtual std::optional<std::span<const std::byte>> section(std::string_view /*name*/) const {
    return std::nullopt;
  }

  // Complete after map() or next() has returned rows.
  FileFacts facts;
};

}  // namespace hrxdb
