// Reads a filter's lists of rows and ids, and evaluates its conditions.
#include "jobs/row_filter.h"

#include <fmt/core.h>

#include <span>
#include <utility>

#include "base/errors.h"
#include "base/id_list.h"
#include "base/printing.h"
#include "columns/where.h"
#include "formats/list_file.h"
#include "store/corpus_impl.h"

namespace hrxdb::jobs {
namespace {

using Bitmap = RowSet::Bitmap;
using Paths = std::span<const std::string>;

constexpr std::size_t kIdsPerLookup = 1 << 16;

Bitmap no_rows(const Corpus& corpus) { return Bitmap((corpus.rows() + 63) / 64); }

void insert(Bitmap& rows, std::uint64_t row) { rows[row / 64] |= std::uint64_t{1} << (row % 64); }

RowSet rows_numbered_in(Paths paths, const RowFilter& filter, const Corpus& corpus) {
  Bitmap rows = no_rows(corpus);
  for (const std::string& path : paths) {
    ListReader list{path, ListOf::kRows};
    while (const auto number = list.next_row()) {
      const bool is_another_shards = filter.row_offset && *number - *filter.row_offset >= corpus.rows();
      if (!is_another_shards) insert(rows, own_row(*number, list, corpus, filter));
    }
  }
  return RowSet::from_bitmap(std::move(rows));
}

// Reads the next batch of ids into `store`, and returns views of them.
std::vector<std::string_view> next_ids(ListReader& lines, IdList& store) {
  store.clear();
  while (store.size() < kIdsPerLookup) {
    const auto line = lines.next();
    if (!line) break;
    store.push_back(*line);
  }
  std::vector<std::string_view> ids(store.size());
  for (std::size_t i = 0; i < ids.size(); ++i) ids[i] = store[i];
  return ids;
}

RowSet rows_with_ids_in(Paths paths, const RowFilter& filter, const Corpus& corpus) {
  Bitmap rows = no_rows(corpus);
  for (const std::string& path : paths) {
    ListReader lines{path, ListOf::kIds};
    IdList store;
    std::uint64_t unknown = 0;
    std::string first_unknown;
    for (auto ids = next_ids(lines, store); !ids.empty(); ids = next_ids(lines, store)) {
      const IdMatches matches = corpus.match(ids);
      for (const std::uint64_t row : matches.rows) insert(rows, row);
      for (const std::size_t place : matches.unknown) {
        const auto id = recover_id(
            ids[place], [&](std::string_view other) { return corpus.row_of(other).has_value(); },
            lines.name());
        for (const std::uint64_t row : corpus.rows_of(id.value_or(""))) insert(rows, row);
        if (!id && unknown++ == 0) first_unknown = excerpt(ids[place]);
      }
    }
    if (unknown > 0 && !filter.row_offset) {
      warn(corpus.impl().warn, fmt::format("{}: {} id{} not in {}; the first is {}", lines.name(), unknown,
                                           unknown == 1 ? " is" : "s are", corpus.name(), first_unknown));
    }
  }
  return RowSet::from_bitmap(std::move(rows));
}

}  // namespace

RowSet excluded_by(const RowFilter& filter, const Corpus& corpus) {
  if (!filter.exclude_ids.empty()) require_ids(corpus, "`exclude_ids`");
  if (!filter.only_ids.empty()) require_ids(corpus, "`only_ids`");
  RowSet excluded = filter.excluded;
  const auto add = [&](const RowSet& rows) { excluded = excluded | rows; };
  const auto add_all_but = [&](const RowSet& rows) { add(rows.complement(corpus.rows())); };
  if (!filter.where.empty()) add_all_but(rows_passing_all(corpus, filter.where));
  if (!filter.exclude_rows.empty()) add(rows_numbered_in(filter.exclude_rows, filter, corpus));
  if (!filter.exclude_ids.empty()) add(rows_with_ids_in(filter.exclude_ids, filter, corpus));
  if (!filter.only_rows.empty()) add_all_but(rows_numbered_in(filter.only_rows, filter, corpus));
  if (!filter.only_ids.empty()) add_all_but(rows_with_ids_in(filter.only_ids, filter, corpus));
  return excluded;
}

RowSet left_out_by(const RowFilter& filter, const Corpus& corpus) {
  RowSet excluded = excluded_by(filter, corpus);
  if (!filter.rows) return excluded;
  const RowRange range = without_offset(filter.rows, filter) & RowRange{0, corpus.rows()};
  Bitmap within = no_rows(corpus);
  for (std::uint64_t row = range.begin; row < range.end; ++row) insert(within, row);
  return excluded | RowSet::from_bitmap(std::move(within)).complement(corpus.rows());
}

void require_ids(const Corpus& corpus, const char* option) {
  if (corpus.has_ids() || corpus.rows() == 0) return;
  throw usage_error(fmt::format("{} needs ids, but {} has none", option, corpus.name()),
                    "give `ids` or `id_field`");
}

RowRange without_offset(std::optional<RowRange> rows, const RowFilter& filter) {
  const std::uint64_t offset = filter.row_offset.value_or(0);
  const RowRange given = rows.value_or(RowRange{});
  return {std::max(given.begin, offset) - offset, std::max(given.end, offset) - offset};
}

std::uint64_t own_row(std::uint64_t number, const ListReader& list, const Corpus& corpus,
                      const RowFilter& filter) {
  const std::uint64_t offset = filter.row_offset.value_or(0);
  if (number - offset < corpus.rows()) return number - offset;  // A number under the offset wraps around.
  throw data_error(
      fmt::format("{}: found row {}, but the corpus has {} rows", list.place(), number, corpus.rows()),
      fmt::format("rows count from {}", offset));
}

}  // namespace hrxdb::jobs
