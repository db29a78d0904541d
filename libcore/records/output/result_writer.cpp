#include "records/output/result_writer.h"

#include <fmt/core.h>

#include <array>
#include <utility>

#include "base/errors.h"
#include "base/printing.h"
#include "base/text.h"
#include "records/output/matrix_file.h"
#include "records/output/output_format.h"
#include "records/output/result_sink.h"

namespace hrxdb {
namespace {

// In the order of ResultFormat.
constexpr auto kFormats = std::to_array<OutputFormat>({
    {"jsonl", ".jsonl .ndjson .json"},
    {"tsv", ".tsv"},
    {"trec", ".trec"},
    {"npy", ".npy"},
    {"ivecs", ".ivecs"},
    {"ibin", ".ibin"},
    {"bigann", ".bigann"},
});

ResultFormat format_of(const ResultOptions& options, ResultFormat fallback = ResultFormat::kJsonl) {
  return static_cast<ResultFormat>(
      choose_output_format(kFormats, options.format, options.path, static_cast<std::size_t>(fallback)));
}

std::string_view name_of(ResultFormat format) { return kFormats.at(static_cast<std::size_t>(format)).name; }

bool is_matrix(ResultFormat format) { return format >= ResultFormat::kNpy; }

const std::string& checked_dense_path(const ResultOptions& options) {
  if (const ResultFormat format = format_of(options, ResultFormat::kNpy); format != ResultFormat::kNpy) {
    throw usage_error(fmt::format("`dense` writes npy, not {}", name_of(format)), "give `output` FILE.npy");
  }
  if (!options.scores_path.empty()) throw usage_error("`dense` writes scores only; drop `scores_out`");
  return options.path;
}

}  // namespace

std::vector<std::string> result_formats() { return names_of(kFormats); }

void check_result_options(const ResultOptions& options, std::uint64_t k) {
  const ResultFormat format = format_of(options);
  if (is_matrix(format) && k > INT32_MAX) {
    throw usage_error(
        fmt::format("{} output has k columns, so `k` must be a number up to {}", name_of(format), INT32_MAX),
        "give `k` N, or use `format` jsonl or tsv");
  }
  if (!options.scores_path.empty() && !is_matrix(format)) {
    throw usage_error(
        fmt::format("`scores_out` goes with matrix output, but the format is {}", name_of(format)),
        "use `format` npy, ivecs or ibin");
  }
  if (options.run_name != ResultOptions{}.run_name && format != ResultFormat::kTrec) {
    throw usage_error(fmt::format("`run_name` goes with trec output, but the format is {}", name_of(format)),
                      "use `format` trec");
  }
  if (!options.shown_columns.empty() && format != ResultFormat::kJsonl) {
    throw usage_error(fmt::format("`show` goes with jsonl output, but the format is {}", name_of(format)),
                      "use `format` jsonl, and jq for any other shape");
  }
  if (options.run_name.empty() || std::ranges::any_of(options.run_name, is_blank)) {
    throw usage_error("`run_name` is " + excerpt(options.run_name) + ", but must be one word");
  }
}

class ResultWriter::Impl {
 public:
  // For what the format has no room for.
  void check_fit(const Answer& answer) {
    if (!answer.scored.empty() && format != ResultFormat::kJsonl && !std::exchange(warned_of_scored, true)) {
      warn(options.warn,
           fmt::format("query {} has rows to score, which only jsonl output shows", answer.number));
    }
    if (is_matrix(format) && answer.earlier_hits + answer.hits.size() > k) {
      throw data_error(fmt::format("query {} has more hits than the matrix's {} columns", answer.number, k),
                       "give a larger `k`, or use `format` jsonl or tsv");
    }
  }

  ResultOptions options;
  ResultFormat format;
  std::uint64_t k;
  std::unique_ptr<ResultSink> sink;
  std::vector<Answer> answers;
  bool warned_of_scored = false;
};

ResultWriter::ResultWriter(const ResultOptions& options, const Corpus& corpus, const SearchOptions& search)
    : impl_{new Impl{options, format_of(options), search.k}} {
  check_result_options(options, search.k);
  const ResultFormat format = impl_->format;
  impl_->sink = is_matrix(format) ? make_matrix_sink(format, options, corpus, search.k)
                                  : make_text_sink(format, options, corpus, search);
}

ResultWriter::~ResultWriter() = default;

const ResultOptions& ResultWriter::options() const { return impl_->options; }

void ResultWriter::write(const Queries& queries, const Results& results) {
  impl_->answers.clear();
  for (std::size_t i = 0; i < results.size(); ++i) {
    const std::size_t query = results.first_query() + i;
    const std::string& error = queries.error(query, results.error(i));
    if (!error.empty() && impl_->options.on_bad_query) {
      impl_->options.on_bad_query(queries.located(query, results.error(i)));
    }
    impl_->answers.push_back({.number = queries.first + query,
                              .id = queries.entries[query].id,
                              .hits = results.hits(i),
                              .error = error,
                              .earlier_hits = i == 0 ? results.earlier_hits() : 0,
                              .is_continued = i + 1 == results.size() && results.is_continued(),
                              .scored = results.scored(i),
                              .k = queries.rules.empty() ? std::nullopt : queries.rules[query].k,
                              .query = &queries.entries[query]});
  }
  write(impl_->answers);
}

void ResultWriter::write(std::span<const Answer> answers) {
  for (const Answer& answer : answers) impl_->check_fit(answer);
  impl_->sink->write(answers);
}

void ResultWriter::finish() { impl_->sink->finish(); }

class DenseWriter::Impl {
 public:
  MatrixFile file;
  std::uint64_t rows;
  BadQueryHandler on_bad_query;
};

DenseWriter::DenseWriter(const ResultOptions& options, const Corpus& corpus)
    : impl_{new Impl{
          {checked_dense_path(options), MatrixLayout::kNpy, "<f4", corpus.rows(), options.checkpoint},
          corpus.rows(),
          options.on_bad_query}} {}

DenseWriter::~DenseWriter() = default;

void DenseWriter::write(const Queries& queries, std::span<const float> scores,
                        std::span<const std::string> errors) {
  for (std::size_t i = 0; i < queries.size(); ++i) {
    if (!queries.error(i, errors[i]).empty() && impl_->on_bad_query) {
      impl_->on_bad_query(queries.located(i, errors[i]));
    }
    impl_->file.add_row(scores.subspan(i * impl_->rows, impl_->rows));
  }
}

void DenseWriter::finish() { impl_->file.finish().commit(); }

}  // namespace hrxdb
