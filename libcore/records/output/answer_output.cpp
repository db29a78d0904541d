// Checks the options for writing answers or dense scores, and picks the writer for their format.
#include "records/output/answer_output.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/errors.h"
#include "base/printing.h"
#include "base/text.h"
#include "records/output/output_format.h"

namespace hrxdb {
namespace {

// In the order of ResultFormat.
constexpr auto kFormats = std::to_array<OutputFormat>({
    kJsonlOutput,
    kTsvOutput,
    {"trec", ".trec", true},
    kCsvOutput,
    kParquetOutput,
    kArrowOutput,
    {"npy", ".npy"},
    {"ivecs", ".ivecs"},
    {"ibin", ".ibin"},
    {"bigann", ".bigann"},
});

ResultFormat format_of(const OutputOptions& options, ResultFormat fallback = ResultFormat::kJsonl) {
  return static_cast<ResultFormat>(
      choose_output_format(kFormats, options.format, options.path, static_cast<std::size_t>(fallback)));
}

const OutputFormat& entry_of(ResultFormat format) { return kFormats.at(static_cast<std::size_t>(format)); }
std::string_view name_of(ResultFormat format) { return entry_of(format).name; }

bool is_matrix(ResultFormat format) { return format >= ResultFormat::kNpy; }

void expect_room(ResultFormat format, const char* option) {
  if (!is_matrix(format) && format != ResultFormat::kTrec) return;
  throw usage_error(
      fmt::format("{} does not go with {} output, which has no room for columns", option, name_of(format)),
      "use `format` jsonl, tsv, csv, parquet or arrow");
}

void check_options(const OutputOptions& options, ResultFormat format) {
  const auto require = [&](bool holds, const char* option, const char* kind, const char* hint) {
    if (holds) return;
    throw usage_error(
        fmt::format("{} goes with {} output, but the format is {}", option, kind, name_of(format)), hint);
  };
  require(options.scores_path.empty() || is_matrix(format), "`scores_out`", "matrix",
          "use `format` npy, ivecs or ibin");
  require(options.run_name == OutputOptions{}.run_name || format == ResultFormat::kTrec, "`run_name`", "trec",
          "use `format` trec");
  if (!options.show.empty()) expect_room(format, "`show`");
  check_header(options.has_header, entry_of(format));
  if (options.run_name.empty() || std::ranges::any_of(options.run_name, is_blank)) {
    throw usage_error("`run_name` is " + excerpt(options.run_name) + ", but must be one word");
  }
}

class ScoreWriter final : public Sink<ScoreRecord> {
 public:
  ScoreWriter(const OutputOptions& options, const OutputContext& context)
      : file_{options.path, MatrixLayout::kNpy, "<f4", context.corpus.rows(), context.opener} {}

  void write(std::span<const ScoreRecord> records) override {
    for (const ScoreRecord& record : records) file_.add_row(record.scores);
  }
  void finish() override { file_.finish().commit(); }

 private:
  MatrixFile file_;
};

}  // namespace

void check_matrix_width(const OutputOptions& options, std::uint64_t k) {
  if (const ResultFormat format = format_of(options); is_matrix(format) && k > INT32_MAX) {
    throw usage_error(
        fmt::format("{} output has k columns, so `k` must be a number up to {}", name_of(format), INT32_MAX),
        "give `k` N, or use `format` jsonl or tsv");
  }
}

void check_room_for_columns(const OutputOptions& options, const char* option) {
  expect_room(format_of(options), option);
}

void warn_of_scored_rows(const Answer& answer, WarningHandler& handler) {
  if (answer.scored.empty() || !handler) return;
  std::exchange(handler, {})(
      fmt::format("query {} has rows to score, which only jsonl output and tables show", answer.query));
}

std::vector<std::string> output_formats(std::type_identity<Answer> /*record*/) { return names_of(kFormats); }

std::unique_ptr<Sink<Answer>> open_output(const OutputOptions& options,
                                          std::type_identity<Answer> /*record*/) {
  const ResultFormat format = format_of(options);
  check_options(options, format);
  return deferred_sink<Answer>(options, [format](const OutputOptions& given, const OutputContext& context) {
    check_matrix_width(given, context.search.k);
    if (const auto table = table_format(entry_of(format))) return make_table_writer(*table, given, context);
    return (is_matrix(format) ? make_matrix_writer : make_text_writer)(format, given, context);
  });
}

std::unique_ptr<Sink<ScoreRecord>> open_output(const OutputOptions& options,
                                               std::type_identity<ScoreRecord> /*record*/) {
  const ResultFormat format = format_of(options, ResultFormat::kNpy);
  if (format != ResultFormat::kNpy) {
    throw usage_error(fmt::format("`dense` writes npy, not {}", name_of(format)), "give `output` FILE.npy");
  }
  if (!options.scores_path.empty()) throw usage_error("`dense` writes scores only; drop `scores_out`");
  check_options(options, format);
  return deferred_sink<ScoreRecord>(
      options, [](const auto&... arguments) { return std::make_unique<ScoreWriter>(arguments...); });
}

}  // namespace hrxdb
