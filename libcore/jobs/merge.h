// Joins the results of runs over different rows into those of one run over them all.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>

#include "records/output/result_writer.h"

namespace hrxdb::jobs {

// `k` stands in for the runs' `k`, and so not for a query's own. The parts must cover `rows`, or else
// their whole corpus. Holds a few queries' lists at a time, and
// throws if the parts do not belong together. `on_merged` is told of the queries as they are written.
void merge_parts(std::span<const std::string> paths, std::optional<std::uint64_t> k,
                 std::optional<RowRange> rows, const ResultOptions& output,
                 const std::function<void(std::size_t queries)>& on_merged);

}  // namespace hrxdb::jobs
