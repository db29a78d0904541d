// Feeds a matrix of scores to a device's selector in batches, and writes what it selects as answers.
#include "jobs/arrays/top_k.h"

#include <algorithm>

#include "base/errors.h"
#include "base/mapped_file.h"
#include "formats/format.h"
#include "io/input.h"
#include "records/output/file_output.h"
#include "search/placement.h"
#include "store/prefix.h"

namespace hrxdb::arrays {
namespace {

// A batch ends at about either limit, but has at least one row.
constexpr std::uint64_t kBatchScores = std::uint64_t{1} << 25;
constexpr std::uint64_t kBatchHits = std::uint64_t{1} << 19;
constexpr std::uint64_t kAnswerBytes = sizeof(Answer);
constexpr std::uint64_t kHitsPerAnswer = kAnswerBytes / sizeof(Hit);

class TopKWriter {
 public:
  TopKWriter(const ArrayOptions& options, const JobControl& control)
      : k_{options.k}, control_{control}, out_{open_output<Answer>(options.output)} {
    // A higher score is better, as for the inner product.
    open_files(*out_,
               {.search = {.metric = Metric::kInnerProduct, .k = k_}, .threads = options.device.threads});
    selector_ = place_selector(options.device).selector;
    if (control.keep) control.keep(selector_);
  }

  void write(const RowBlock& scores, IdView ids) {
    const auto k = static_cast<std::uint32_t>(std::min<std::uint64_t>(k_, scores.dims));
    for (std::uint64_t first = 0; first < scores.rows;) {
      const std::uint64_t most = std::min(kBatchScores / scores.dims, kBatchHits / (k + kHitsPerAnswer));
      const std::uint64_t count = std::clamp<std::uint64_t>(most, 1, scores.rows - first);
      selector_->load(scores.slice(first, count));
      selector_->select(k);
      write_batch(selector_->fetch(), k, ids, first);
      if (scores.file != nullptr) scores.file->release_pages();
      first += count;
    }
  }

  void finish() { out_->finish(); }

 private:
  void write_batch(std::span<const kernels::Key> keys, std::uint32_t k, IdView ids, std::uint64_t first_id) {
    answers_.clear();
    hits_.clear();
    hits_.reserve(keys.size());  // The answers point into hits_, so it must not reallocate.
    for (std::size_t i = 0; i < keys.size() / k; ++i) {
      const std::size_t begin = hits_.size();
      append_hits(keys.subspan(i * k, k), hits_);
      answers_.push_back({.query = next_number_++, .hits = std::span{hits_}.subspan(begin)});
      if (const std::string_view id = ids[first_id + i]; !id.empty()) answers_.back().query_id = id;
    }
    out_->write(answers_);
    control_.advance(answers_.size());
  }

  std::uint64_t k_;
  const JobControl& control_;
  std::unique_ptr<Sink<Answer>> out_;
  std::shared_ptr<backend::Selector> selector_;
  std::uint64_t next_number_ = 0;
  std::vector<Hit> hits_;
  std::vector<Answer> answers_;
};

}  // namespace

void write_top_k(const ArrayOptions& options, const JobControl& control) {
  TopKWriter writer{options, control};
  auto input = std::make_unique<Input>(options.paths.front());
  const std::string name = input->name();
  const auto reader =
      open_reader(std::move(input), {.options = options.read, .max_dims = backend::kMaxScoreColumns});
  if (const auto mapped = reader->map()) {
    writer.write(first_values(mapped->values, options.read.prefix, name), mapped->ids);
  } else {
    while (const auto chunk = reader->next()) {
      if (!chunk->bad.empty()) {
        throw Error{ErrorKind::kData, chunk->place(name, chunk->bad[0].index) + " " + chunk->bad[0].reason};
      }
      if (chunk->first_row == 0 && chunk->values.dims == 1 && chunk->values.rows > 1) {
        warn(control.warn, name + " has rows of one score; for the top of a column, sort it `descending`");
      }
      writer.write(first_values(chunk->values, options.read.prefix, name), chunk->ids);
    }
  }
  writer.finish();
}

void append_hits(std::span<const kernels::Key> keys, std::vector<Hit>& hits) {
  for (const kernels::Key key : keys) {
    if (key != 0) hits.push_back({kernels::key_row(key), kernels::key_value(key)});
  }
}

}  // namespace hrxdb::arrays
