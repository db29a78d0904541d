// The gather job: copies the rows that a list names, or all that pass a filter, out of a corpus.
#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "base/errors.h"
#include "base/printing.h"
#include "base/text.h"
#include "base/unit_length.h"
#include "jobs/job.h"
#include "jobs/resume/job_checkpoint.h"
#include "jobs/row_filter.h"
#include "records/output/file_output.h"
#include "store/row_groups.h"

namespace hrxdb {
namespace {

constexpr std::size_t kBatchValues = 1 << 17;

class RowPicker {
 public:
  RowPicker(const Corpus& corpus, const GatherOptions& options, const SearchOptions& filter)
      : corpus_{corpus},
        options_{options},
        excluded_{filter.excluded},
        left_{filter.rows & RowRange{0, corpus.rows()}} {
    if (!options.list.empty()) list_.emplace(options.list, options.by_id ? ListOf::kIds : ListOf::kRows);
  }

  // Waits for the first row only, so that a list can come from a co-process. Returns false at the end.
  bool take_ready(std::size_t limit, std::vector<std::uint64_t>& rows) {
    rows.clear();
    while (rows.size() < limit) {
      const auto row = next(rows.empty() ? Wait::kYes : Wait::kNo);
      if (!row) break;
      rows.push_back(*row);
    }
    return !rows.empty();
  }

  void skip(std::uint64_t count) {
    while (count > 0 && next(Wait::kYes)) --count;
  }

 private:
  std::optional<std::uint64_t> next(Wait wait) {
    if (!list_) {
      while (!left_.empty() && excluded_.contains(left_.begin)) ++left_.begin;
      return left_.empty() ? std::nullopt : std::optional{left_.begin++};
    }
    if (!options_.by_id) {
      const auto number = list_->next_row(wait);
      return number ? std::optional{jobs::own_row(*number, *list_, corpus_, options_.filter)} : std::nullopt;
    }
    const auto id = list_->next(wait);
    std::optional<std::uint64_t> row;
    const auto find = [&](std::string_view spelling) { return (row = corpus_.row_of(spelling)).has_value(); };
    if (!id || find(*id) || recover_id(*id, find, list_->place())) return row;
    throw data_error(fmt::format("{}: no row has the id {}", list_->place(), excerpt(*id)));
  }

  const Corpus& corpus_;
  const GatherOptions& options_;
  RowSet excluded_;
  RowRange left_;
  std::optional<ListReader> list_;
};

}  // namespace

void gather(const Corpus& corpus, const GatherOptions& options, Sink<RowRecord>& out,
            const JobControl& control) {
  if (!options.without_values) corpus.impl().refuse_documents("gathering");
  if (options.by_id) jobs::require_ids(corpus, "`by` id");
  JobCheckpoint checkpoint{control, out, [&] { return identify_job(corpus, options); }};
  // Name a metric, so that a file that states an unsupported one can still be gathered.
  const Metric metric = corpus.has_documents() ? Metric::kMaxSim : Metric::kCosine;
  const SearchOptions filter =
      resolve_options({.metric = metric, .filter = options.filter}, corpus, control.warn);
  open_files(out, {.corpus = corpus,
                   .numbers = {options.filter.row_offset.value_or(0)},
                   .opener = checkpoint.opener(),
                   .dtype = options.normalize ? std::optional{DType::kF32} : std::nullopt,
                   .has_values = !options.without_values});
  const bool is_counted = options.list.empty() && !filter.excluded.bitmap();
  control.begin({"writing", "rows",
                 is_counted ? checkpoint.left_of((filter.rows & RowRange{0, corpus.rows()}).size()) : 0});

  RowPicker picker{corpus, options, filter};
  RowCursor cursor{corpus.impl()};
  const std::size_t dims = options.without_values ? 0 : corpus.dims();
  std::vector<std::uint64_t> rows;
  std::vector<float> values;
  std::vector<RowRecord> records;
  // The checkpoint's state is the two counts that the job warns of at its end.
  JobPosition position = checkpoint.start();
  position.state.resize(2);
  std::uint64_t& bad_rows = position.state[0];
  std::uint64_t& zero_rows = position.state[1];
  picker.skip(position.done);
  while (picker.take_ready(kBatchValues / std::max<std::size_t>(dims, 1), rows)) {
    values.resize(rows.size() * dims);
    if (!options.without_values)
      options.list.empty() ? cursor.gather(rows, values) : corpus.gather(rows, values);
    records.clear();
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const std::span row = std::span{values}.subspan(i * dims, dims);
      if (all_finite(row)) {
        if (options.normalize && !row.empty() && !scale_to_unit_length(row)) ++zero_rows;
      } else if (corpus.impl().skip_bad) {
        ++bad_rows;
      } else {
        throw data_error(corpus.impl().place(rows[i]) + " holds NaN or infinity",
                         "`skip_bad` lets such rows pass");
      }
      records.push_back({rows[i], row});
    }
    out.write(records);
    position.done += rows.size();
    checkpoint.mark(position);
    control.advance(rows.size());
  }
  if (position.done == 0 && !options.list.empty()) refuse_to_empty(out, "no row was named");
  checkpoint.finish([&] { out.finish(); });
  for (const auto& [count, what] :
       {std::pair{bad_rows, "with NaN or infinity"}, {zero_rows, "of zeros, which cannot be normalized"}}) {
    if (count > 0)
      warn(control.warn, fmt::format("{}: wrote {} {}", corpus.name(), counted(count, "row"), what));
  }
}

}  // namespace hrxdb
