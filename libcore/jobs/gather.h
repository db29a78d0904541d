// Copies rows out of a corpus.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "hrxdb/corpus.h"
#include "hrxdb/rules.h"
#include "io/input.h"
#include "records/output/vector_writer.h"

namespace hrxdb::jobs {

struct GatherOptions {
  VectorOptions output;
  bool normalize = false;  // Scale each row to unit length, as FP32. A zero row stays zero.
  bool is_listed = false;  // Whether the rows come from a list. An empty one then replaces no file.
};

// Gives the next row to write. Returns nothing at the end and, with Wait::kNo, if none is ready.
using RowSource = std::function<std::optional<std::uint64_t>(Wait wait)>;

// Those that a search with these options could find, in order.
RowSource eligible_rows(const Corpus& corpus, const SearchOptions& options);
// The rows that a file lists. It is not opened until the first is asked for.
RowSource listed_rows(const std::string& path, const Corpus& corpus, std::uint64_t row_offset);
// The same for a list of ids, each of which stands for its earliest row.
RowSource named_rows(const std::string& path, const Corpus& corpus);

// Writes the rows in order, and holds none back while it waits for more. A row with NaN or infinity is
// an error, unless the corpus skips those: then it keeps its place.
void gather(const Corpus& corpus, const RowSource& next_row, const GatherOptions& options,
            const std::function<void(std::size_t rows)>& on_written);

}  // namespace hrxdb::jobs
