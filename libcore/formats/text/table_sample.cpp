// Classifies the cells of a table's first records, and scores each dialect by how much data it finds in them.
#include "formats/text/table_detection.h"

#include <fmt/core.h>

#include <algorithm>
#include <exception>

#include "base/errors.h"
#include "base/text.h"
#include "formats/fields/field_choice.h"
#include "formats/fields/field_names.h"
#include "formats/text/numbers.h"

namespace hrxdb {
namespace {

constexpr std::size_t kSampleBytes = 512 << 10;
constexpr std::size_t kFewestSampleRecords = 4;

// An invalid vector counts too, so that its row can later report what is wrong with it.
bool looks_like_vector(std::string_view text) {
  if (is_sparse_text(text)) return true;
  std::vector<float> values;
  const bool is_whole = parse_vector(text, values).empty();
  if (text.starts_with('[') || text.starts_with('{')) {
    float first = 0;
    const bool is_cut = !contains_any(text, "]}");
    return is_whole || !values.empty() || (is_cut && read_number(trim(text.substr(1)), first) > 0);
  }
  if (text.starts_with("array(") || text.starts_with("tensor(")) return !values.empty();
  const bool is_tuple = text.starts_with('(') && contains(text, ',');
  return is_whole && (is_tuple || values.size() >= 3);  // "1.234,5" is no vector.
}

CellKind kind_of_cell(std::string_view text) {
  text = trim(text);
  if (is_null_cell(text)) return CellKind::kNull;
  if (parse_cell(text, false) || parse_cell(text, true)) return CellKind::kNumber;
  return looks_like_vector(text) ? CellKind::kVector : CellKind::kText;
}

void read_sample(CellReader& reader, TableSample& sample) {
  reader.try_as(sample.dialect);
  for (std::size_t bytes = 0; sample.records.size() < kSampleRows; bytes += reader.record_bytes()) {
    if ((bytes >= kSampleBytes && sample.records.size() >= kFewestSampleRecords) || !reader.next()) break;
    SampleRecord& record = sample.records.emplace_back(
        SampleRecord{.line = reader.line(), .starts_with_hash = reader.starts_with_hash()});
    for (const std::string_view text : reader.cells()) {
      const Cell& cell = record.cells.emplace_back(Cell{std::string{text}, kind_of_cell(text)});
      if (cell.is_data()) record.data_bytes += text.size();
    }
  }
}

std::pair<bool, std::size_t> dialect_score(const TableSample& sample) {
  std::size_t bytes = 0;
  for (const SampleRecord& record : sample.records) {
    // If the delimiter never occurs, a whole line of numbers parses as one vector. That must score low.
    const std::string_view first = record.cells.front().text;
    const bool is_unsplit = record.cells.size() == 1 && !contains_any(first, "[{(");
    bytes += is_unsplit ? std::min<std::size_t>(record.data_bytes, 1) : 2 * record.data_bytes;
  }
  // A heading proves nothing when split at spaces or colons, because a title has those too.
  const SampleRecord* heading = contains(" :", sample.dialect.delimiter) ? nullptr : sample.vector_heading();
  return {heading != nullptr && heading->cells.size() > 1, bytes};
}

// Returns the record's vector if it has no brackets and the record has other cells too. Otherwise null.
const Cell* bare_vector_in(const SampleRecord& record) {
  const auto cell = std::ranges::find(record.cells, CellKind::kVector, &Cell::kind);
  const bool is_bare = cell != record.cells.end() && !contains_any(cell->text, "[{(");
  return is_bare && record.cells.size() > 1 ? &*cell : nullptr;
}

std::size_t count_in(const SampleRecord& record, char mark) {
  std::size_t count = 0;
  for (const Cell& cell : record.cells) count += std::ranges::count(cell.text, mark);
  return count;
}

// Whether every vector starts with an integer, not always 0, and some have fractions. The integer is then
// probably the end of an id such as "doc 7".
bool start_with_counts(std::span<const SampleRecord> rows, char mark) {
  bool has_fractions = false;
  bool has_counts = false;
  for (const SampleRecord& row : rows) {
    const Cell* vector = bare_vector_in(row);
    if (vector == nullptr) continue;
    const auto first = parse_count(std::string_view{vector->text}.substr(0, vector->text.find(mark)));
    if (!first) return false;
    has_counts |= *first != 0;
    has_fractions |= contains_any(vector->text, mark == ',' ? "." : ".,");
  }
  return has_counts && has_fractions;
}

// Whether some vector starts with a negative number or one like 0.5, which is unlikely to be part of an id.
bool start_with_values(std::span<const SampleRecord> rows) {
  return std::ranges::any_of(rows, [](const SampleRecord& row) {
    const Cell* vector = bare_vector_in(row);
    return vector != nullptr && (vector->text.starts_with('-') || vector->text.starts_with("0."));
  });
}

// Whether all rows have the same text outside their vectors. That text cannot then be the whole id.
bool share_labels(std::span<const SampleRecord> rows) {
  const auto alike = [](const Cell& a, const Cell& b) {
    return a.kind == CellKind::kVector || a.text == b.text;
  };
  return rows.size() > 1 && std::ranges::all_of(rows, [&](const SampleRecord& row) {
           return std::ranges::equal(row.cells, rows.front().cells, alike);
         });
}

}  // namespace

const SampleRecord* TableSample::vector_heading() const {
  for (const SampleRecord& record : records) {
    if (record.data_bytes > 0) break;
    const bool names_it =
        std::ranges::any_of(record.cells, [](const Cell& cell) { return names_vector(cell.text); });
    if (names_it && record.cells.size() == records.back().cells.size()) return &record;
  }
  return nullptr;
}

TableSample sample_table(CellReader& reader, std::span<const Dialect> dialects) {
  std::optional<TableSample> best;
  std::exception_ptr failure;
  for (const Dialect& dialect : dialects) {
    TableSample sample{dialect};
    std::exception_ptr problem;
    try {
      read_sample(reader, sample);
    } catch (const Error&) {
      problem = std::current_exception();  // It is rethrown only if this dialect turns out to be the best.
    }
    if (!best || dialect_score(sample) > dialect_score(*best)) {
      best = std::move(sample);
      failure = problem;
    }
  }
  if (failure) std::rethrow_exception(failure);
  return std::move(*best);
}

bool is_one_column(const TableSample& sample, std::uint32_t dims, const std::string& name) {
  if (sample.dialect.delimiter != ',') return false;
  const SampleRecord* pair = nullptr;
  bool is_sure = false;
  for (const SampleRecord& record : sample.records) {
    const std::vector<Cell>& cells = record.cells;
    if (cells.size() == 1) continue;  // A line with no comma is a heading or an integer.
    if (cells.size() > 2 || contains(cells[0].text, '.') || !parse_count(cells[1].text) ||
        cells[0].kind != CellKind::kNumber) {
      return false;
    }
    if (pair == nullptr) pair = &record;
    is_sure |= cells[0].text == "-0" || (cells[1].text.size() > 1 && cells[1].text.starts_with('0'));
  }
  if (pair == nullptr) return false;
  if (dims != 0 || is_sure) return dims == 0 || dims == 1;
  throw data_error(fmt::format(R"({}:{}: "{},{}" may be two values, or one with a decimal comma)", name,
                               pair->line, pair->cells[0].text, pair->cells[1].text),
                   "give `dims` 2 or `dims` 1");
}

std::optional<char> delimiter_within_vectors(const TableSample& sample, std::uint32_t dims,
                                             const std::string& name) {
  const auto row = std::ranges::find_if(sample.records, bare_vector_in);
  if (row == sample.records.end()) return std::nullopt;
  const std::string& vector = bare_vector_in(*row)->text;
  const char mark = contains(vector, '\t') ? '\t' : contains(vector, ';') ? ';' : ',';
  if (!contains(vector, mark) || mark == sample.dialect.delimiter) return std::nullopt;

  if (row != sample.records.begin()) {
    const SampleRecord& above = *std::prev(row);
    const bool fits_as_split = above.cells.size() == row->cells.size();
    const bool fits_by_mark = count_in(above, mark) == count_in(*row, mark);
    if (fits_as_split != fits_by_mark) return fits_by_mark ? std::optional{mark} : std::nullopt;
  }
  const std::span rows{row, sample.records.end()};
  const bool is_common_in_ids = contains(" :|,", sample.dialect.delimiter);
  const bool is_suspect = sample.dialect.delimiter == ';' && start_with_counts(rows, mark);
  if (!is_common_in_ids && !is_suspect) return std::nullopt;
  const std::size_t fewer = std::ranges::count(vector, mark);
  if (dims != 0) return dims == fewer ? std::optional{mark} : std::nullopt;

  if (start_with_counts(rows, mark) || share_labels(rows)) return mark;
  if (start_with_values(rows)) return std::nullopt;
  throw data_error(
      fmt::format("{}:{}: the number beside the id may be part of it or a value", name, row->line),
      fmt::format("give `dims` {} or `dims` {}", fewer, fewer + 1));
}

bool is_null_cell(std::string_view text) {
  constexpr std::size_t kLongestWord = 4;
  return text.empty() || (text.size() <= kLongestWord && has_word("null none na n/a <na> #n/a", text));
}

std::optional<float> parse_cell(std::string_view text, bool decimal_comma) {
  constexpr std::string_view kMinusSign = "\u2212";  // As spreadsheets write it in some languages.
  constexpr std::size_t kMaxBytes = 400;             // Longer text is no number, and is not worth copying.
  text = trim(text);
  if (text.starts_with(kMinusSign) && text.size() <= kMaxBytes) {
    return parse_cell("-" + std::string{text.substr(kMinusSign.size())}, decimal_comma);
  }
  if (!decimal_comma) return parse_number(text);
  if (text.size() > kMaxBytes || contains(text, '.')) return std::nullopt;
  std::string respelled{text};
  std::ranges::replace(respelled, ',', '.');
  return parse_number(respelled);
}

}  // namespace hrxdb
