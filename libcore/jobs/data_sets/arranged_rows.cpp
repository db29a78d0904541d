// Joins and reorders the rows for the search, and wraps the sink that takes its records.
#include "jobs/data_sets/arranged_rows.h"

#include <algorithm>

#include "columns/row_order.h"
#include "jobs/data_sets/kept_rows.h"
#include "jobs/row_filter.h"
#include "records/output/file_output.h"
#include "store/copied_rows.h"

namespace hrxdb::jobs {
namespace {

constexpr std::size_t kRecordsPerWrite = 1 << 16;

RowSet shifted(const RowSet& set, std::uint64_t rows, std::uint64_t by) {
  if (by == 0 || set.count() == 0) return set;
  RowSet::Bitmap words((rows + by + 63) / 64);
  for (std::uint64_t row = 0; row < rows; ++row) {
    if (set.contains(row)) words[(row + by) / 64] |= std::uint64_t{1} << (row + by) % 64;
  }
  return RowSet::from_bitmap(std::move(words));
}

// Stands between the search and the caller's sink, whose files it opens for the corpus as the caller knows
// it.
template <typename Record>
class TranslatingSink : public Sink<Record>, public FileOutput {
 public:
  TranslatingSink(const Corpus& corpus, const JobOptions& given, Sink<Record>& out)
      : FileOutput{out.file() != nullptr ? out.file()->options : OutputOptions{.path = ""}},
        out_{out},
        printed_{given.against ? Corpus::concatenate({corpus, *given.against}) : corpus},
        numbers_{given.filter.row_offset.value_or(0),
                 given.against ? std::optional{corpus.rows()} : std::nullopt} {}

  FileOutput* file() override { return this; }
  void open(const OutputContext& context) override {
    OutputContext own = context;
    own.corpus = printed_;
    own.numbers = numbers_;
    open_files(out_, own);
  }
  void finish() override { out_.finish(); }

  // The main corpus, and then the other.
  [[nodiscard]] const Corpus& joined() const { return printed_; }

 protected:
  Sink<Record>& out_;
  Corpus printed_;
  RowNumbers numbers_;
};

// For records whose row `b` is in the other corpus.
template <typename Record>
class PairSink final : public TranslatingSink<Record> {
 public:
  using TranslatingSink<Record>::TranslatingSink;

  void write(std::span<const Record> records) override {
    std::vector<Record> pairs(records.begin(), records.end());
    for (Record& pair : pairs) pair.b -= this->numbers_.against.value_or(0);
    this->out_.write(pairs);
  }
};

// Lines in the preferred order must be sorted, and the kept rows are written last. For either, the rows that
// are dropped wait in a scratch file, which a resumed job goes on with.
class DecisionSink final : public TranslatingSink<DedupRecord> {
 public:
  DecisionSink(const Corpus& corpus, const JobOptions& given, Sink<DedupRecord>& out,
               const JobControl& control)
      : TranslatingSink{corpus, given, out},
        control_{control},
        rows_{corpus.rows()},
        settled_rows_{given.against ? given.against->rows() : 0} {
    if (!given.kept_path.empty()) kept_.emplace(corpus, given.kept_path, given.against, options.path);
    excluded_ = left_out_by(given.filter, corpus);
    if (!given.prefer.empty()) order_ = rows_in_order(corpus, given.prefer, excluded_);
  }

  [[nodiscard]] const RowSet& excluded() const { return excluded_; }
  [[nodiscard]] const std::optional<std::vector<std::uint64_t>>& order() const { return order_; }

  void open(const OutputContext& context) override {
    TranslatingSink::open(context);
    if (!order_ && !kept_) return;
    const bool has_own_path = control_.checkpoint && !control_.checkpoint->path.empty();
    dropped_ = context.opener.open((has_own_path ? control_.checkpoint->path : options.path) + ".twins",
                                   OutputFile::Content::kScratch, 0);
  }

  void write(std::span<const DedupRecord> records) override {
    std::vector<DedupRecord> lines(records.begin(), records.end());
    for (DedupRecord& line : lines) {
      line.row = own_row(line.row);
      if (!line.twin) continue;
      line.is_against = line.twin->row < settled_rows_;
      if (!line.is_against) line.twin->row = own_row(line.twin->row);
      const Dropped dropped{line.row, line.twin->row, line.twin->score, line.is_against ? 1U : 0U};
      if (dropped_) dropped_->write(&dropped, sizeof dropped);
    }
    if (!order_) out_.write(lines);
  }

  void finish() override {
    std::vector<Dropped> dropped(dropped_ ? dropped_->size() / sizeof(Dropped) : 0);
    if (dropped_) dropped_->read_at(0, std::as_writable_bytes(std::span{dropped}));
    std::ranges::sort(dropped, {}, &Dropped::row);
    if (order_) write_in_row_order(dropped);
    if (kept_) {
      std::vector<std::uint64_t> rows(dropped.size());
      std::ranges::transform(dropped, rows.begin(), &Dropped::row);
      kept_->write(excluded_ | RowSet{rows, rows_}, control_);
    }
    out_.finish();
    if (kept_) kept_->commit();
  }

 private:
  struct Dropped {
    std::uint64_t row = 0;
    std::uint64_t twin = 0;
    float score = 0;
    std::uint32_t is_against = 0;
  };

  [[nodiscard]] std::uint64_t own_row(std::uint64_t searched) const {
    return order_ ? (*order_)[searched - settled_rows_] : searched - settled_rows_;
  }

  void write_in_row_order(std::span<const Dropped> dropped) {
    std::vector<DedupRecord> lines;
    for (std::uint64_t row = 0; row < rows_; ++row) {
      if (!dropped.empty() && dropped[0].row == row) {
        lines.push_back({row, Hit{dropped[0].twin, dropped[0].score}, dropped[0].is_against != 0});
        dropped = dropped.subspan(1);
      } else if (!excluded_.contains(row)) {
        lines.push_back({row});
      }
      if (lines.size() == kRecordsPerWrite) out_.write(std::exchange(lines, {}));
    }
    out_.write(lines);
  }

  const JobControl& control_;
  std::uint64_t rows_;
  std::uint64_t settled_rows_;
  std::optional<KeptRows> kept_;
  RowSet excluded_;
  // For each searched row after the settled ones, its own number.
  std::optional<std::vector<std::uint64_t>> order_;
  std::shared_ptr<OutputFile> dropped_;
};

}  // namespace

SearchStats with_arranged_rows(FindRecords<PairRecord> find, const Corpus& corpus, const JobOptions& options,
                               Sink<PairRecord>& out, const JobControl& control) {
  if (!options.against) return find(corpus, options, out, control);
  check_job(JobKind::kPairs, options, out);
  PairSink<PairRecord> sink{corpus, options, out};
  JobOptions arranged = options;
  arranged.query_rows = without_offset(options.query_rows, options.filter) & RowRange{0, corpus.rows()};
  arranged.filter = {.excluded = left_out_by(options.filter, corpus),
                     .rows = RowRange{corpus.rows(), sink.joined().rows()}};
  return find(sink.joined(), arranged, sink, control);
}

SearchStats with_arranged_rows(FindRecords<MatchRecord> find, const Corpus& corpus, const JobOptions& options,
                               Sink<MatchRecord>& out, const JobControl& control) {
  check_job(JobKind::kMatch, options, out);
  PairSink<MatchRecord> sink{corpus, options, out};
  JobOptions arranged = options;
  arranged.filter = {.excluded = left_out_by(options.filter, corpus)};
  return find(sink.joined(), arranged, sink, control);
}

SearchStats with_arranged_rows(FindRecords<DedupRecord> find, const Corpus& corpus, const JobOptions& options,
                               Sink<DedupRecord>& out, const JobControl& control) {
  if (!options.against && options.prefer.empty() && options.kept_path.empty())
    return find(corpus, options, out, control);
  check_job(JobKind::kDedup, options, out);
  DecisionSink sink{corpus, options, out, control};
  JobOptions arranged = options;
  arranged.filter = {};
  Corpus rows = corpus;
  if (const auto& order = sink.order()) {
    control.begin({"sorting the rows"});
    rows =
        copy_of_rows(corpus, *order, options.device, options.exclude_query_id ? CopyIds::kYes : CopyIds::kNo);
  } else {
    arranged.filter.excluded =
        shifted(sink.excluded(), corpus.rows(), options.against ? options.against->rows() : 0);
  }
  return find(options.against ? Corpus::concatenate({*options.against, rows}) : rows, arranged, sink,
              control);
}

}  // namespace hrxdb::jobs
