// A table is copied by Arrow, a text line by line, a matrix by gather, and an .hrx file by ingest.
#include "jobs/data_sets/file_copies.h"

#include <algorithm>

#include "base/bytes.h"
#include "base/text.h"
#include "formats/binary/formats.h"
#include "formats/tables/table_file.h"
#include "hrxdb/ingest.h"
#include "hrxdb/jobs.h"
#include "io/file_stamp.h"
#include "records/output/text_file.h"
#include "store/file_columns.h"

namespace hrxdb::jobs {
namespace {

constexpr std::size_t kWriteBytes = 1 << 20;

bool is_matrix(const Segment& file) { return has_word("npy fvecs fbin", file.format->name); }

// Takes the next line with its ending, which is LF, CRLF or CR. It is empty at the end.
std::string_view take_line(Input& input) {
  for (std::size_t searched = 0;;) {
    const std::string_view text = input.buffered();
    const auto* end =
        std::find_if(text.begin() + searched, text.end(), [](char c) { return c == '\n' || c == '\r'; });
    searched = end - text.begin();
    if (end != text.end())
      return input.take(searched + (input.peek(searched + 2).substr(searched) == "\r\n" ? 2 : 1));
    if (!input.fill()) return input.take(searched);
  }
}

// Whether each row has lines to itself, so that leaving those out leaves a valid file.
bool has_own_lines(const Segment& file) {
  const std::optional<std::uint64_t> first = file.columns->first_parsed;
  if (!first || file.format->name == "word2vec") return false;  // Its header counts the rows.
  const ParsedFields& parsed = file.columns->shared->parsed;
  for (std::uint64_t row = *first + 1; row < *first + file.values.rows; ++row) {
    if (parsed.line(row) == parsed.line(row - 1)) return false;
  }
  if (!has_word("json jsonl", file.format->name)) return true;
  Input input{file.name};
  input.decode_text();
  std::string_view line = take_line(input);
  while (!line.empty() && trim(line).empty()) line = take_line(input);
  return !trim(line).starts_with('[') || trim(line).ends_with(']');  // Otherwise it is one array of rows.
}

// The lines before the first row are a header, and are kept.
void copy_lines(const Segment& file, const RowSet& left_out, const std::string& path) {
  const ParsedFields& parsed = file.columns->shared->parsed;
  const std::uint64_t first = file.columns->first_parsed.value_or(0);
  TextFile out{path, {}};
  Input input{file.name};
  input.decode_text();
  std::string text = input.offset() > 0 ? "\xEF\xBB\xBF" : "";  // Excel needs its byte-order mark.
  const auto send = [&] {
    out.encode(text);
    out.write(std::exchange(text, {}));
  };
  bool is_kept = true;
  for (std::uint64_t number = 1, row = 0;; ++number) {
    const std::string_view line = take_line(input);
    if (line.empty()) break;
    if (row < file.values.rows && parsed.line(first + row) == number)
      is_kept = !left_out.contains(file.first_row + row++);
    if (is_kept) text += line;
    if (text.size() >= kWriteBytes) send();
  }
  send();
  out.finish().commit();
}

RowSet own_rows(const Segment& file, const RowSet& set) {
  std::vector<std::uint64_t> rows;
  for (std::uint64_t row = 0; row < file.values.rows; ++row) {
    if (set.contains(file.first_row + row)) rows.push_back(row);
  }
  return {rows, file.values.rows};
}

}  // namespace

bool can_copy_file(const Segment& file) {
  if (file.format == nullptr || file.id_file) return false;
  const bool is_plain = compression_of(file.name) == Compression::kNone;
  if (file.table) return is_plain;
  if (!FileStamp::of(file.name)) return false;
  return is_matrix(file) || file.format == &kHrxFormat ? is_plain : has_own_lines(file);
}

void copy_file(const Corpus& corpus, const Segment& file, const RowSet& left_out, const std::string& path) {
  const bool skip_bad = corpus.impl().skip_bad;
  if (file.table) {
    OutputFile out{path, OutputFile::Content::kBinary};
    file.table->copy_rows([&](std::uint64_t row) { return !left_out.contains(file.first_row + row); },
                          [&](std::string_view bytes) { out.write(bytes); });
    out.commit();
  } else if (file.format == &kHrxFormat) {
    ingest({file.name}, path, {.read = {.skip_bad = skip_bad}, .excluded = own_rows(file, left_out)});
  } else if (is_matrix(file)) {
    // The values beyond a prefix took no part in the job, so they are copied whatever they are.
    const ReadOptions read{.skip_bad = skip_bad || corpus.impl().whole_dims != 0};
    const auto out = open_output<RowRecord>({.path = path, .format = std::string{file.format->name}});
    gather(Corpus::open({file.name}, read), {.filter = {.excluded = own_rows(file, left_out)}}, *out);
  } else {
    copy_lines(file, left_out, path);
  }
}

void copy_bytes(const std::string& from, const std::string& to) {
  OutputFile out{to, OutputFile::Content::kBinary};
  out.write(as_chars(MappedFile{from}.bytes()));
  out.commit();
}

}  // namespace hrxdb::jobs
