#include "jobs/row_filter.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <span>
#include <utility>

#include "base/errors.h"
#include "base/id_list.h"
#include "formats/line_reader.h"
#include "formats/printing.h"
#include "hrxdb/column.h"
#include "jobs/row_list.h"
#include "store/corpus_impl.h"

namespace hrxdb::jobs {
namespace {

using Bitmap = RowSet::Bitmap;
using Paths = std::span<const std::string>;

constexpr std::size_t kIdsPerLookup = 1 << 16;

Bitmap no_rows(const Corpus& corpus) { return Bitmap((corpus.rows() + 63) / 64); }

void insert(Bitmap& rows, std::uint64_t row) { rows[row / 64] |= std::uint64_t{1} << (row % 64); }

Bitmap rows_numbered_in(Paths paths, const RowFilter& filter, const Corpus& corpus) {
  Bitmap rows = no_rows(corpus);
  for (const std::string& path : paths) {
    RowListReader list{path, corpus, filter.row_offset};
    while (const auto row = list.next()) insert(rows, *row);
  }
  return rows;
}

// The next few ids of the file. They lie in `store`.
std::vector<std::string_view> next_ids(LineReader& lines, IdList& store) {
  store.clear();
  while (store.size() < kIdsPerLookup) {
    const auto line = lines.next();
    if (!line) break;
    if (!line->empty()) store.push_back(*line);
  }
  std::vector<std::string_view> ids(store.size());
  for (std::size_t i = 0; i < ids.size(); ++i) ids[i] = store[i];
  return ids;
}

Bitmap rows_with_ids_in(Paths paths, const RowFilter& filter, const Corpus& corpus) {
  Bitmap rows = no_rows(corpus);
  for (const std::string& path : paths) {
    LineReader lines{path};
    IdList store;
    std::uint64_t unknown = 0;
    std::string first_unknown;
    for (auto ids = next_ids(lines, store); !ids.empty(); ids = next_ids(lines, store)) {
      const IdMatches matches = corpus.match(ids);
      for (const std::uint64_t row : matches.rows) insert(rows, row);
      if (unknown == 0 && !matches.unknown.empty()) first_unknown = excerpt(ids[matches.unknown.front()]);
      unknown += matches.unknown.size();
    }
    if (unknown > 0 && !filter.row_offset) {
      warn(corpus.impl().warn, fmt::format("{}: {} id{} not in {}; the first is {}", lines.name(), unknown,
                                           unknown == 1 ? " is" : "s are", corpus.name(), first_unknown));
    }
  }
  return rows;
}

Bitmap all_but(Bitmap rows) {
  std::ranges::transform(rows, rows.begin(), std::bit_not{});
  return rows;
}

}  // namespace

RowSet excluded_by(const RowFilter& filter, const Corpus& corpus) {
  Bitmap excluded;
  const auto add = [&](const Bitmap& rows) {
    excluded.resize(std::max(excluded.size(), rows.size()));
    std::transform(rows.begin(), rows.end(), excluded.begin(), excluded.begin(), std::bit_or{});
  };
  for (const std::string& condition : filter.conditions) {
    if (const RowSet failing = rows_failing(corpus, condition); failing.bitmap()) add(*failing.bitmap());
  }
  if (!filter.exclude_rows.empty()) add(rows_numbered_in(filter.exclude_rows, filter, corpus));
  if (!filter.exclude_ids.empty()) add(rows_with_ids_in(filter.exclude_ids, filter, corpus));
  if (!filter.only_rows.empty()) add(all_but(rows_numbered_in(filter.only_rows, filter, corpus)));
  if (!filter.only_ids.empty()) add(all_but(rows_with_ids_in(filter.only_ids, filter, corpus)));
  return excluded.empty() ? RowSet{} : RowSet{std::move(excluded)};
}

}  // namespace hrxdb::jobs
