// Results as matrices of queries x k: npy, ivecs, ibin and the big-ann-benchmarks truth layout.
#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <utility>
#include <vector>

#include "base/errors.h"
#include "jobs/resume/checkpoint.h"
#include "records/output/matrix_file.h"
#include "records/output/output_format.h"
#include "records/output/result_sink.h"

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
class MatrixSink final : public ResultSink {
 public:
  MatrixSink(ResultFormat format, const ResultOptions& options, std::uint64_t k)
      : k_{k},
        row_offset_{options.row_offset},
        rows_file_{options.path, layout_of(format), fmt::format("<i{}", sizeof(Row)), k, options.checkpoint} {
    if (!options.scores_path.empty()) {
      scores_file_.emplace(options.scores_path, scores_layout(options.scores_path, format), "<f4", k,
                           options.checkpoint);
    }
    if (format == ResultFormat::kBigann) {
      tail_ = open_output(options.checkpoint, options.path + ".scores", OutputFile::Content::kScratch);
    }
  }

  void write(std::span<const Answer> answers) override {
    for (const Answer& answer : answers) {
      const std::uint64_t column = std::min<std::uint64_t>(answer.earlier_hits, k_);
      const std::size_t count = std::min<std::uint64_t>(answer.hits.size(), k_ - column);
      add_piece(answer.hits.first(count), column);
      if (!answer.is_continued) add_fillers(k_ - column - count);
    }
  }

  void finish() override {
    OutputFile& rows = rows_file_.finish();
    if (tail_) append_tail(*tail_, rows);
    rows.sync();  // A full disk then costs neither of the old files.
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
  MatrixFile rows_file_;
  std::optional<MatrixFile> scores_file_;
  std::shared_ptr<OutputFile> tail_;  // In bigann all scores follow all rows.
  std::vector<Row> rows_;
  std::vector<float> scores_;
};

}  // namespace

std::unique_ptr<ResultSink> make_matrix_sink(ResultFormat format, const ResultOptions& options,
                                             const Corpus& corpus, std::uint64_t k) {
  if (format == ResultFormat::kNpy) return std::make_unique<MatrixSink<std::int64_t>>(format, options, k);
  if (const std::uint64_t end = options.row_offset + corpus.rows(); end > std::uint64_t{INT32_MAX} + 1) {
    throw usage_error(fmt::format("{} ends at row {}, but this output format has 32-bit row numbers",
                                  corpus.name(), end - 1),
                      "use `format` npy");
  }
  return std::make_unique<MatrixSink<std::int32_t>>(format, options, k);
}

}  // namespace hrxdb
