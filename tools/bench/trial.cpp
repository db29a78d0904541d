#include "bench/trial.h"

#include <fmt/core.h>

#include <utility>

#include "base/errors.h"

namespace hrxdb::bench {

Trial::Trial(const Workload& wanted, Corpus rows, QuerySource source)
    : workload{wanted}, corpus{std::move(rows)}, queries{std::move(source)} {
  if (workload.exclude_first >= corpus.rows()) {
    throw usage_error(fmt::format("--exclude-first {} leaves none of the {} rows to search",
                                  workload.exclude_first, corpus.rows()));
  }
  workload.rows = corpus.rows();
  workload.dims = corpus.dims();
  if (workload.batch == kAllRows) workload.batch = corpus.rows();
  const RowSet first_rows = RowSet{}.complement(workload.exclude_first);
  options = {.metric = workload.metric, .k = workload.k, .excluded = first_rows};
}

}  // namespace hrxdb::bench
