// Writes answers as matrices of queries x k: npy, ivecs, ibin and the truth layout of big-ann-benchmarks.
#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <utility>
#include <vector>

#include "base/errors.h"
#include "records/output/answer_output.h"
#include "records/output/output_format.h"

namespace hrxdb {
namespace {

constexpr float kNoScore = std::numeric_limits<float>::quiet_NaN();

MatrixLayout layout_of(ResultFormat format) {
  if (format == ResultFormat::kNpy) return MatrixLayout::kNpy;
  return format == ResultFormat::kIvecs ? MatrixLayout::kVecs : MatrixLayout::kBin;
}

// Scores take the layout of the rows, unless their file's name says otherwise.
MatrixLayout scores_layout(const std::string& path, ResultFormat format) {
  const std::string suffix = output_suffix(path);
  if (suffix == ".npy") return MatrixLayout::kNpy;
  if (suffix == ".fvecs") return MatrixLayout::kVecs;
  return suffix == ".fbin" ? MatrixLayout::kBin : layout_of(format);
}

void append_tail(OutputFile& tail, OutputFile& file) {
  std::vector<std::byte> block;
  for (std::uint64_t done = 0; done < tail.size(); done += block.size()) {
    block.resize(std::min<std::uint64_t>(tail.size() - done, 1 << 20));
    tail.read_at(done, block);
    file.write(block.data(), block.size());
  }
}

// `Row` is the integer type of a row number in the file.
template <typename Row>
class MatrixWriter final : public Sink<Answer> {
 public:
  MatrixWriter(ResultFormat format, const OutputOptions& options, const OutputContext& context)
      : k_{context.search.k},
        row_offset_{context.numbers.offset},
        warn_{context.warn},
        rows_file_{options.path, layout_of(format), fmt::format("<i{}", sizeof(Row)), k_, context.opener} {
    if (!options.scores_path.empty()) {
      scores_file_.emplace(options.scores_path, scores_layout(options.scores_path, format), "<f4", k_,
                           context.opener);
    }
    if (format == ResultFormat::kBigann) {
      tail_ = context.opener.open(options.path + ".scores", OutputFile::Content::kScratch, 0);
    }
  }

  void write(std::span<const Answer> answers) override {
    for (const Answer& answer : answers) {
      warn_of_scored_rows(answer, warn_);
      const std::uint64_t end = answer.earlier_hits + answer.hits.size();
      if (end > k_) {
        throw data_error(fmt::format("query {} has more hits than the matrix's {} columns", answer.query, k_),
                         "give a larger `k`, or use `format` jsonl or tsv");
      }
      add_piece(answer.hits, answer.earlier_hits);
      if (!answer.is_continued) add_fillers(k_ - end);
    }
  }

  void finish() override {
    OutputFile& rows = rows_file_.finish();
    if (tail_) append_tail(*tail_, rows);
    rows.sync();  // Sync before committing either file, so that a full disk leaves both old files.
    if (scores_file_) scores_file_->finish().commit();
    rows.commit();
  }

 private:
  void add_piece(std::span<const Hit> hits, std::uint64_t column) {
    rows_.clear();
    scores_.clear();
    for (const Hit& hit : hits) {
      if (std::cmp_greater(hit.row + row_offset_, std::numeric_limits<Row>::max())) {
        throw data_error(fmt::format("row {} is too large for this output format", hit.row + row_offset_),
                         "use `format` npy or jsonl");
      }
      rows_.push_back(static_cast<Row>(hit.row + row_offset_));
      scores_.push_back(hit.score);
    }
    rows_file_.add_piece<Row>(rows_, column);
    if (scores_file_) scores_file_->add_piece<float>(scores_, column);
    if (tail_) tail_->write(scores_.data(), scores_.size() * sizeof(float));
  }

  void add_fillers(std::uint64_t count) {
    rows_file_.add_fillers<Row>(count, -1);
    if (scores_file_) scores_file_->add_fillers(count, kNoScore);
    if (tail_) write_fillers(*tail_, count, kNoScore);
  }

  std::uint64_t k_;
  std::uint64_t row_offset_;
  WarningHandler warn_;
  MatrixFile rows_file_;
  std::optional<MatrixFile> scores_file_;
  // The scores of a bigann file, held back because they follow all the rows.
  std::shared_ptr<OutputFile> tail_;
  std::vector<Row> rows_;
  std::vector<float> scores_;
};

}  // namespace

std::unique_ptr<Sink<Answer>> make_matrix_writer(ResultFormat format, const OutputOptions& options,
                                                 const OutputContext& context) {
  if (format == ResultFormat::kNpy)
    return std::make_unique<MatrixWriter<std::int64_t>>(format, options, context);
  if (const std::uint64_t end = context.numbers.offset + context.corpus.rows();
      end > std::uint64_t{INT32_MAX} + 1) {
    throw usage_error(fmt::format("{} ends at row {}, but this output format has 32-bit row numbers",
                                  context.corpus.name(), end - 1),
                      "use `format` npy");
  }
  return std::make_unique<MatrixWriter<std::int32_t>>(format, options, context);
}

}  // namespace hrxdb
