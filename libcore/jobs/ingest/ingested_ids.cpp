// Finds excluded and duplicate ids with a hash index, which is rebuilt for the file if rows were dropped.
#include "jobs/ingest/ingested_ids.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "base/errors.h"
#include "base/printing.h"
#include "base/thread_pool.h"

namespace hrxdb {

IngestedIds::IngestedIds(IdBuffer spill, std::uint64_t rows, std::span<const std::uint64_t> excluded)
    : rows_read_{rows} {
  index(std::move(spill), rows);
  for (const std::uint64_t row : excluded) drop(row);
}

void IngestedIds::index(IdBuffer spill, std::uint64_t rows) {
  index_.reset();
  spill_ = std::move(spill);
  ids_ = spill_.finish(rows);
  Parallel parallel;
  if (!ids_.empty()) index_.emplace(parallel, std::array{kernels::cpu::IdBatch{ids_}});
}

void IngestedIds::drop(std::uint64_t row) {
  dropped_.resize(rows_read_);
  dropped_[row] = true;
}

std::uint64_t IngestedIds::earliest_like(std::uint64_t row) const {
  return index_->view().earliest_row(ids_[row], [&](std::uint64_t at) { return ids_[at]; }).value_or(row);
}

void IngestedIds::exclude(ListReader& list, const WarningHandler& on_warning) {
  const auto id_at = [&](std::uint64_t row) { return ids_[row]; };
  const auto is_known = [&](std::string_view id) {
    return index_->view().earliest_row(id, id_at).has_value();
  };
  std::uint64_t unknown = 0;
  std::string example;
  while (const auto text = list.next()) {
    const std::optional<std::string> id =
        is_known(*text) ? std::string{*text} : recover_id(*text, is_known, list.place());
    index_->view().visit_rows(id.value_or(""), id_at, [&](std::uint64_t row) {
      const bool is_new = !is_dropped(row);
      drop(row);
      return is_new;
    });
    if (!id && unknown++ == 0) example = excerpt(*text);
  }
  if (unknown == 0) return;
  warn(on_warning, fmt::format("{}: no row has {} of these ids, such as {}", list.name(), unknown, example));
}

std::uint64_t IngestedIds::settle_duplicates(Duplicates rule, const Place& place,
                                             const OnReplaced& on_replaced,
                                             const WarningHandler& on_warning) {
  std::uint64_t count = 0;
  std::uint64_t first_repeat = UINT64_MAX;
  // For each id with the current hash key (nearly always one), maps its first row to its latest row so far.
  std::map<std::uint64_t, std::uint64_t> latest;
  std::uint64_t current_key = 0;
  for (const auto& [key, row] : index_->repeats) {
    if (std::exchange(current_key, key) != key) latest.clear();
    const std::uint64_t earliest = earliest_like(row);
    if (earliest == row || is_dropped(row)) continue;
    ++count;
    first_repeat = std::min(first_repeat, row);
    if (rule == Duplicates::kFirst) drop(row);
    if (rule == Duplicates::kLast) {
      const std::uint64_t replaced = std::exchange(latest.try_emplace(earliest, earliest).first->second, row);
      on_replaced(replaced, row);
      drop(replaced);
    }
  }
  const std::string cure = "`duplicates` first or last keeps one row for each id";
  if (count != 0 && rule == Duplicates::kError) {
    throw data_error(fmt::format("{} has the id '{}', and so does {}", place(first_repeat),
                                 ids_[first_repeat], place(earliest_like(first_repeat))),
                     cure);
  }
  if (count != 0 && rule == Duplicates::kKeep) {
    warn(on_warning, describe_repeats(count, ids_[first_repeat]) + "; " + cure);
  }
  return count;
}

bool IngestedIds::write(hrx::Writer& writer) {
  if (!dropped_.empty()) {
    IdBuffer left;
    std::uint64_t rows = 0;
    for (std::uint64_t row = 0; row < dropped_.size(); ++row) {
      if (!dropped_[row]) left.set(rows++, ids_[row]);
    }
    index(std::move(left), rows);
  }
  if (!index_) return false;
  spill_.write(writer);
  write_id_index(writer, *index_);
  return true;
}

}  // namespace hrxdb
