#include "jobs/gather.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <span>
#include <vector>

#include "base/errors.h"
#include "base/printing.h"
#include "base/text.h"
#include "base/unit_length.h"
#include "formats/list_file.h"
#include "io/output_file.h"
#include "jobs/row_list.h"
#include "store/corpus_impl.h"

namespace hrxdb::jobs {
namespace {

constexpr std::size_t kBatchValues = 1 << 17;

struct OddRows {
  std::uint64_t bad = 0;
  std::uint64_t zero = 0;
};

// Waits for the first row only. Returns false at the end.
bool take_ready_rows(const RowSource& next_row, std::size_t limit, std::vector<std::uint64_t>& rows) {
  rows.clear();
  while (rows.size() < limit) {
    const auto row = next_row(rows.empty() ? Wait::kYes : Wait::kNo);
    if (!row) break;
    rows.push_back(*row);
  }
  return !rows.empty();
}

void prepare_row(const Corpus& corpus, std::uint64_t row, std::span<float> values, bool to_unit_length,
                 OddRows& odd) {
  if (all_finite(values)) {
    if (to_unit_length && !scale_to_unit_length(values)) ++odd.zero;
  } else if (corpus.impl().skip_bad) {
    ++odd.bad;
  } else {
    throw data_error(corpus.impl().place(row) + " holds NaN or infinity", "`skip_bad` lets such rows pass");
  }
}

void warn_of(const Corpus& corpus, std::uint64_t count, std::string_view what) {
  if (count == 0) return;
  warn(corpus.impl().warn, fmt::format("{}: wrote {} {}", corpus.name(), counted(count, "row"), what));
}

}  // namespace

RowSource eligible_rows(const Corpus& corpus, const SearchOptions& options) {
  return [left = options.rows & RowRange{0, corpus.rows()}, excluded = options.excluded](Wait) mutable {
    while (!left.empty() && excluded.contains(left.begin)) ++left.begin;
    return left.empty() ? std::nullopt : std::optional{left.begin++};
  };
}

RowSource listed_rows(const std::string& path, const Corpus& corpus, std::uint64_t row_offset) {
  return [path, corpus, row_offset, list = std::shared_ptr<RowListReader>{}](Wait wait) mutable {
    if (!list) list = std::make_shared<RowListReader>(path, corpus, row_offset);
    const auto row = list->next(wait);
    if (row) list->expect_own(*row);
    return row;
  };
}

RowSource named_rows(const std::string& path, const Corpus& corpus) {
  return [path, corpus,
          lines = std::shared_ptr<ListReader>{}](Wait wait) mutable -> std::optional<std::uint64_t> {
    if (!lines) lines = std::make_shared<ListReader>(path, ListOf::kIds);
    const auto id = lines->next(wait);
    if (!id) return std::nullopt;
    std::optional<std::uint64_t> row;
    const auto find = [&](std::string_view spelling) { return (row = corpus.row_of(spelling)).has_value(); };
    if (find(*id) || recover_id(*id, find, lines->place())) return row;
    throw data_error(fmt::format("{}: no row has the id {}", lines->place(), excerpt(*id)));
  };
}

void gather(const Corpus& corpus, const RowSource& next_row, const GatherOptions& options,
            const std::function<void(std::size_t rows)>& on_written) {
  VectorOptions output = options.output;
  if (options.normalize) output.dtype = DType::kF32;
  VectorWriter out{output, corpus};

  const std::size_t dims = corpus.dims();
  std::vector<std::uint64_t> rows;
  std::vector<float> values;
  OddRows odd;
  bool has_rows = false;
  while (take_ready_rows(next_row, kBatchValues / std::max<std::size_t>(dims, 1), rows)) {
    values.resize(rows.size() * dims);
    corpus.gather(rows, values);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      prepare_row(corpus, rows[i], std::span{values}.subspan(i * dims, dims), options.normalize, odd);
    }
    out.write(rows, values);
    on_written(rows.size());
    has_rows = true;
  }
  if (!has_rows && options.is_listed) OutputFile::refuse_to_empty(output.path, "no row was named");
  out.finish();
  warn_of(corpus, odd.bad, "with NaN or infinity");
  warn_of(corpus, odd.zero, "of zeros, which cannot be normalized");
}

}  // namespace hrxdb::jobs
