// Detects the format of a file of results, and reads the two formats with one line for each hit: TSV and
// TREC.
#include "records/results/result_reader.h"

#include <fmt/core.h>

#include <utility>

#include "base/decimal.h"
#include "base/errors.h"
#include "base/printing.h"
#include "base/text.h"
#include "formats/record_table.h"
#include "io/line_reader.h"
#include "records/results/readers.h"

namespace hrxdb {
namespace {

constexpr std::size_t kCells = 6;  // In TSV, columns may follow.
constexpr std::string_view kTsvHeader = "query\tquery_id\trank\t";

struct HitLine {
  std::uint64_t query = 0;
  std::string query_id;
  std::uint64_t rank = 0;
  Hit hit;
  std::string id;
};

// Undoes append_tsv_cell(). A cell that equals `number` means that there is no id.
std::string id_in_tsv(std::string_view cell, std::string_view number) {
  std::string id;
  for (std::size_t i = 0; i < cell.size() && cell != number; ++i) {
    if (cell[i] != '\\' || i + 1 == cell.size()) {
      id += cell[i];
    } else {
      const std::size_t escape = std::string_view{"tnr"}.find(cell[++i]);
      id += escape == std::string_view::npos ? cell[i] : "\t\n\r"[escape];
    }
  }
  return id;
}

std::optional<HitLine> parse_tsv(std::string_view line) {
  const std::vector<std::string_view> cells = split(line, '\t');
  if (cells.size() < kCells) return std::nullopt;
  const auto query = parse_count(cells[0]);
  const auto rank = parse_count(cells[2]);
  const auto row = parse_count(cells[3]);
  const auto score = parse_number(cells[5]);
  if (!query || !rank || !row || !score) return std::nullopt;
  return HitLine{*query, id_in_tsv(cells[1], cells[0]), *rank, {*row, *score}, id_in_tsv(cells[4], cells[3])};
}

std::optional<HitLine> parse_trec(std::string_view line) {
  std::vector<std::string_view> cells;
  for (line = trim(line); !line.empty(); line = trim(line.substr(cells.back().size()))) {
    cells.push_back(line.substr(0, line.find_first_of(" \t\r\n")));
  }
  if (cells.size() != kCells) return std::nullopt;
  const auto rank = parse_count(cells[3]);
  const auto score = parse_number(cells[4]);
  if (!rank || !score) return std::nullopt;
  return HitLine{0, std::string{cells[0]}, *rank, {0, *score}, std::string{cells[2]}};
}

class HitLineReader final : public ResultReader {
 public:
  HitLineReader(std::unique_ptr<Input> input, bool is_tsv)
      : ResultReader{{.name = input->name(), .has_numbers = is_tsv, .lists_empty_queries = false}},
        lines_{std::move(input)},
        is_tsv_{is_tsv} {
    read_ahead();
  }

  bool next(ResultList& list) override {
    if (!ahead_) return false;
    list.clear();
    list.line = lines_.line();
    list.query = ahead_->query;
    if (!ahead_->query_id.empty()) list.query_id = ahead_->query_id;
    // Consecutive queries of a TREC run may share an id. A new one then begins where the ranks start again.
    const std::uint64_t first_rank = ahead_->rank;
    std::uint64_t rank = 0;
    do {
      rank = ahead_->rank;
      list.best.ids.set(list.best.hits.size(), ahead_->id);
      list.best.hits.push_back(ahead_->hit);
      read_ahead();
    } while (ahead_ && ahead_->query == list.query && ahead_->query_id == list.query_id.value_or("") &&
             (is_tsv_ || ahead_->rank != first_rank || (rank == 0 && first_rank == 0)));
    return true;
  }

 private:
  void read_ahead() {
    ahead_.reset();
    while (const auto line = lines_.next()) {
      if (trim(*line).empty() || line->starts_with(kTsvHeader)) continue;
      ahead_ = is_tsv_ ? parse_tsv(*line) : parse_trec(*line);
      if (ahead_) return;
      const char* const expected = is_tsv_ ? "query, query id, rank, row, id and score, with tabs between"
                                           : "results in jsonl, tsv or trec";
      throw data_error(
          fmt::format("{}: found {}, but expected {}", lines_.place(), excerpt(*line), expected));
    }
  }

  LineReader lines_;
  bool is_tsv_;
  std::optional<HitLine> ahead_;
};

// Every binary format but HDF5 has a zero byte near its start. Text has none, and UTF-16 has no two in a row.
bool is_binary(Input& input) {
  using namespace std::string_view_literals;
  const bool has_mark = input.starts_with("\xFF\xFE") || input.starts_with("\xFE\xFF");
  return input.starts_with("\x89HDF") ||
         input.peek(8).find(has_mark ? "\0\0"sv : "\0"sv) != std::string::npos;
}

std::string_view first_line(Input& input) {
  constexpr std::size_t kPeekBytes = 1 << 16;
  const std::string_view head = trim(input.peek(kPeekBytes));
  return head.substr(0, head.find_first_of("\r\n"));
}

}  // namespace

std::unique_ptr<ResultReader> open_results(std::unique_ptr<Input> input, std::unique_ptr<Input> scores) {
  if (!scores && is_parquet_or_arrow(*input)) return read_table_results(std::move(input));
  if (is_binary(*input)) return read_matrix_results(std::move(input), std::move(scores));
  if (scores) {
    throw usage_error(fmt::format("{}: a file of scores goes with a matrix of rows, but {} is text",
                                  scores->name(), input->name()));
  }
  input->decode_text();
  const std::string_view line = first_line(*input);
  if (line.starts_with(R"("query",)") || line.starts_with("query,"))
    return read_table_results(std::move(input));
  const bool is_tsv =
      parse_tsv(line) || line.starts_with(kTsvHeader) || (line.empty() && input->suffix() == ".tsv");
  const bool is_trec = line.empty() ? input->suffix() == ".trec" : !line.starts_with('{');
  if (is_tsv || is_trec) return std::make_unique<HitLineReader>(std::move(input), is_tsv);
  return read_jsonl_results(std::move(input));
}

}  // namespace hrxdb
