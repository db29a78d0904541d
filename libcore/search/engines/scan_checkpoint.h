// Saves how far a search has come through the windows of a corpus, with its hits so far. It is kept in the
// batch's journal, so that a job that is stopped during a long pass can resume from there.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "backend/engine.h"
#include "backend/journal.h"
#include "base/digest.h"
#include "base/stopwatch.h"
#include "search/engines/best_lists.h"

namespace hrxdb::engines {

class ScanCheckpoint {
 public:
  // Restores an earlier run's hits, if any, into `best`, which must be empty and must write to `lists`.
  ScanCheckpoint(const backend::Batch& batch, const backend::Source& source, std::uint64_t window_rows,
                 backend::HitLists lists, BestLists& best)
      : batch_{batch},
        lists_{lists},
        key_{key_of(batch, source, window_rows)},
        left_{batch.rows & RowRange{0, source.rows}} {
    const Journal::Entry entry = batch.journal->find(key_);
    has_entry_ = !entry.empty();
    if (!has_entry_) return;

    auto take = [&entry, next = std::size_t{0}]() mutable { return next < entry.size() ? entry[next++] : 0; };
    left_ = left_ & RowRange{take(), take()};
    row_stats_ = {take(), take(), take()};
    std::vector<Hit> hits;
    for (std::size_t query = 0; query < batch.count; ++query) {
      hits.resize(std::min(take(), batch.k));
      for (Hit& hit : hits) hit = {take(), kernels::bits_as<float>(static_cast<std::uint32_t>(take()))};
      best.merge(query, hits);
    }
    if (left_.empty()) batch.journal->close(key_);
  }

  // The rows that have yet to be searched.
  [[nodiscard]] RowRange left() const { return left_; }
  // The counts for the windows searched so far.
  [[nodiscard]] const backend::RowStats& row_stats() const { return row_stats_; }

  // Call after a window's hits have been merged. The window must be at one end of left().
  void advance(RowRange window, const backend::RowStats& row_stats) {
    left_ =
        window.begin <= left_.begin ? RowRange{window.end, left_.end} : RowRange{left_.begin, window.begin};
    row_stats_.add(row_stats, window.begin);
    if (since_save_.seconds() >= batch_.journal->interval_seconds() || (has_entry_ && left_.empty())) save();
    if (has_entry_ && left_.empty()) batch_.journal->close(key_);
  }

 private:
  // A hash of the search, by which a resumed run finds its entry in the journal.
  static std::uint64_t key_of(const backend::Batch& batch, const backend::Source& source,
                              std::uint64_t window_rows) {
    Digest digest;
    digest.add(source.first_row).add(source.rows).add(window_rows).add(static_cast<int>(batch.metric));
    digest.add(batch.k)
        .add(batch.rows.begin)
        .add(batch.rows.end)
        .add_list(batch.values(0, batch.count, source.dims));
    for (std::size_t query = 0; batch.starts != nullptr && query < batch.count; ++query)
      digest.add(batch.starts[query + 1] - batch.starts[query]);
    digest.add_list(std::span{batch.bounds, batch.bounds != nullptr ? batch.count : 0});
    if (batch.excluded.bitmap()) digest.add_list(*batch.excluded.bitmap());
    return digest.value();
  }

  // An entry holds the rows left, the RowStats, and for each query its number of hits and their rows and
  // scores.
  void save() {
    Journal::Entry entry{left_.begin, left_.end, row_stats_.bad_rows, row_stats_.first_bad_row,
                         row_stats_.zero_rows};
    for (std::size_t query = 0; query < batch_.count; ++query) {
      entry.push_back(lists_.counts[query]);
      for (const Hit& hit : lists_.hits.subspan(query * batch_.k, lists_.counts[query])) {
        entry.insert(entry.end(), {hit.row, kernels::bits_as<std::uint32_t>(hit.score)});
      }
    }
    batch_.journal->put(key_, std::move(entry));
    has_entry_ = true;
    since_save_ = {};
  }

  const backend::Batch& batch_;
  backend::HitLists lists_;
  std::uint64_t key_;
  RowRange left_;
  backend::RowStats row_stats_;
  Stopwatch since_save_;
  bool has_entry_ = false;
};

}  // namespace hrxdb::engines
