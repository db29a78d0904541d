// Writes the files of --save-data. Workloads that share generated rows share one file of them.
#include "bench/saved_data.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "records/output/matrix_file.h"
#include "store/corpus_impl.h"

namespace hrxdb::bench {
namespace {

// Enough to measure another program's recall to a tenth of a percent.
constexpr std::uint64_t kMaxHitLists = 1000;

// `type` is NumPy's name for Value.
template <class Value>
void write_npy(const std::string& path, std::string_view type, std::span<const Value> values,
               std::uint64_t columns) {
  MatrixFile file{path, MatrixLayout::kNpy, type, columns};
  for (std::size_t i = 0; i < values.size(); i += columns) file.add_row(values.subspan(i, columns));
  file.finish().commit();
}

// Relies on generated and rearranged rows being one block of FP16, FP32 or bytes.
void save_rows(const std::string& path, const Corpus& corpus) {
  const RowBlock& rows = corpus.impl().segments.front().values;
  const char* type = rows.dtype == DType::kF16   ? "<f2"
                     : rows.dtype == DType::kF32 ? "<f4"
                     : rows.dtype == DType::kU8  ? "|u1"
                                                 : "|i1";
  MatrixFile file{path, MatrixLayout::kNpy, type, rows.dims};
  for (std::uint64_t row = 0; row < rows.rows; ++row)
    file.add_rows(rows.row(row), 1, value_bytes(rows.dtype));
  file.finish().commit();
}

void save_hits(const std::string& path, const Trial& trial, Searcher& searcher, Parallel& parallel) {
  Results results;
  searcher.search(trial.queries.first(std::min(trial.workload.batch, kMaxHitLists), parallel), trial.options,
                  results);
  const std::uint64_t k = std::min(trial.options.k, trial.corpus.rows());
  std::vector<std::int64_t> rows(results.size() * k, -1);
  for (std::size_t query = 0; query < results.size(); ++query) {
    std::ranges::transform(results.hits(query), &rows[query * k], &Hit::row);
  }
  write_npy<std::int64_t>(path, "<i8", rows, k);
}

}  // namespace

DataFolder::DataFolder(std::filesystem::path path, JobFiles inputs)
    : path_{std::move(path)}, inputs_{std::move(inputs)} {
  cli::create_folder(path_);
}

std::string DataFolder::output(const std::string& name) const {
  std::string path = path_ / name;
  JobFiles files = inputs_;
  files.writes("--save-data", path);
  files.check_and_watch();
  return path;
}

SavedFiles DataFolder::save(const Trial& trial, RowOrigin origin, Searcher& searcher, Parallel& parallel) {
  const Workload& workload = trial.workload;
  SavedFiles files;
  if (origin == RowOrigin::kGenerated && workload.metric != Metric::kHamming && workload.prefix == 0) {
    files.rows = save_generated_rows(trial.corpus);
  } else if (origin != RowOrigin::kFiles) {
    files.rows = output(fmt::format("{}-rows.npy", workload.name));
    save_rows(files.rows, trial.corpus);
  }

  if (origin == RowOrigin::kGenerated && workload.rows_as_queries && workload.batch <= workload.rows) {
    files.queries = files.rows;
  } else {
    files.queries = output(fmt::format("{}-queries.npy", workload.name));
    write_npy<float>(files.queries, "<f4", trial.queries.first(workload.batch, parallel), workload.dims);
  }

  files.hits = output(fmt::format("{}-hits.npy", workload.name));
  save_hits(files.hits, trial, searcher, parallel);
  return files;
}

std::string DataFolder::save_generated_rows(const Corpus& corpus) {
  RowFile& longest = longest_by_dims_[corpus.dims()];
  if (longest.rows < corpus.rows()) {
    longest = {output(fmt::format("rows-{}x{}.npy", corpus.rows(), corpus.dims())), corpus.rows()};
    save_rows(longest.path, corpus);
  }
  return longest.path;
}

}  // namespace hrxdb::bench
