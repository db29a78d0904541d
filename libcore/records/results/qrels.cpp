// Finds the query, the document and the grade in each line of a file of judgements.
#include "records/results/qrels.h"

#include <fmt/core.h>

#include "base/errors.h"
#include "base/printing.h"
#include "base/text.h"
#include "formats/list_file.h"
#include "formats/record_table.h"
#include "io/line_reader.h"

namespace hrxdb {
namespace {

constexpr std::string_view kQueryNames = "query_id qid q_id topic_id topic query";
constexpr std::string_view kDocumentNames =
    "corpus_id doc_id docid docno document_id passage_id pid doc document";
constexpr std::string_view kGradeNames = "score relevance rel grade label";
constexpr std::size_t kTrecWords = 4;

// pandas may have made "2.0" of it.
std::optional<std::int64_t> parse_grade(std::string_view text) {
  text = trim(text);
  const bool is_negative = skip_prefix(text, "-");
  const auto size = parse_row_number(text);
  if (!size || *size > INT32_MAX) return std::nullopt;
  return static_cast<std::int64_t>(*size) * (is_negative ? -1 : 1);
}

std::vector<std::string_view> words_of(std::string_view line) {
  std::vector<std::string_view> words;
  for (line = trim(line); !line.empty(); line = trim(line.substr(words.back().size())))
    words.push_back(line.substr(0, line.find_first_of(" \t")));
  return words;
}

// BEIR's three cells also make four words if an id holds a space.
bool starts_as_trec(Input& input) {
  std::string_view head = trim(input.peek(4096));
  if (starts_as_comment(head)) return true;
  head = head.substr(0, head.find_first_of("\r\n"));
  const std::vector<std::string_view> words = words_of(head);
  return words.size() == kTrecWords && parse_grade(words.back()) &&
         (split(head, '\t').size() != 3 || has_word("0 q0", words[1]));
}

RecordColumns choose_columns(const FieldTable& table) {
  RecordColumns columns;
  for (std::string_view names : {kQueryNames, kDocumentNames, kGradeNames}) {
    std::optional<std::size_t>& found = columns.fields.emplace_back();
    while (!found && !names.empty()) found = table.find(take_word(names));
  }
  const std::size_t width = table.fields.size();
  if (columns.fields[0] && columns.fields[1] && (columns.fields[2] || width == 2)) return columns;
  if ((width == 3 || width == kTrecWords) && parse_grade(table.name(width - 1)))
    return {{0, width - 2, width - 1}, false};
  throw table.error(
      "expected a query, a document and a grade, but found " + table.list_all(),
      "TREC has lines like \"q1 0 doc7 1\", and BEIR the columns query-id, corpus-id and score");
}

class QrelsReader {
 public:
  explicit QrelsReader(std::string name) : name_{std::move(name)} {}

  void read_trec(std::unique_ptr<Input> input) {
    LineReader lines{std::move(input)};
    while (const auto line = lines.next()) {
      const std::vector<std::string_view> words = words_of(*line);
      if (words.empty() || starts_as_comment(words[0])) continue;
      if (words.size() != kTrecWords)
        throw file_error(lines.place(), "found {}, but expected a query, 0, a document and a grade",
                         excerpt(*line));
      add(words[0], words[2], words[3], lines.line());
    }
  }

  void read_table(std::unique_ptr<Input> input) {
    bool has_grades = true;
    const auto choose = [&](const FieldTable& table) {
      RecordColumns columns = choose_columns(table);
      has_grades = columns.fields[2].has_value();
      return columns;
    };
    read_records(std::move(input), choose, [&](std::span<const std::string> cells, std::uint64_t line) {
      add(trim(cells[0]), trim(cells[1]), has_grades ? cells[2] : "1", line);
    });
  }

  Qrels qrels;

 private:
  void add(std::string_view query, std::string_view document, std::string_view text, std::uint64_t line) {
    const auto error = [&](const std::string& problem) {
      return data_error(fmt::format("{}:{}: {}", name_, line, problem));
    };
    if (query.empty() || document.empty()) throw error("the query or the document is missing");
    const auto grade = parse_grade(text);
    if (!grade) throw error("the grade is " + excerpt(text) + ", but a whole number is expected");
    const std::int64_t known = qrels[std::string{query}].emplace(document, *grade).first->second;
    if (known != *grade)
      throw error(fmt::format("document {} has the grades {} and {} for query {}", excerpt(document), known,
                              *grade, excerpt(query)));
  }

  std::string name_;
};

}  // namespace

Qrels read_qrels(std::unique_ptr<Input> input) {
  const std::string name = input->name();
  QrelsReader reader{name};
  const bool is_text = !is_parquet_or_arrow(*input);
  if (is_text) input->decode_text();
  is_text&& starts_as_trec(*input) ? reader.read_trec(std::move(input)) : reader.read_table(std::move(input));
  if (reader.qrels.empty()) throw data_error(name + ": there are no judgements");
  return std::move(reader.qrels);
}

}  // namespace hrxdb
