// An entry holds the rows left, the census, and for each query its number of hits and their rows and scores.
#include "search/engines/headway.h"

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "backend/journal.h"
#include "base/digest.h"

namespace hrxdb::engines {
namespace {

std::uint64_t key_of(const backend::Batch& batch, const backend::Source& source, std::uint64_t window_rows) {
  Digest digest;
  digest.add(source.first_row).add(source.rows).add(window_rows).add(static_cast<int>(batch.metric));
  digest.add(batch.k)
      .add(batch.rows.begin)
      .add(batch.rows.end)
      .add_list(std::span{batch.queries, batch.count * source.dims});
  digest.add_list(std::span{batch.bounds, batch.bounds != nullptr ? batch.count : 0});
  if (batch.excluded.bitmap()) digest.add_list(*batch.excluded.bitmap());
  return digest.value();
}

}  // namespace

Headway::Headway(const backend::Batch& batch, const backend::Source& source, std::uint64_t window_rows,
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
  census_ = {take(), take(), take()};
  std::vector<Hit> hits;
  for (std::size_t query = 0; query < batch.count; ++query) {
    hits.resize(std::min(take(), batch.k));
    for (Hit& hit : hits) hit = {take(), kernels::bits_as<float>(static_cast<std::uint32_t>(take()))};
    best.merge(query, hits);
  }
  if (left_.empty()) batch.journal->close(key_);
}

void Headway::advance(RowRange window, const backend::Census& census) {
  left_ = window.begin <= left_.begin ? RowRange{window.end, left_.end} : RowRange{left_.begin, window.begin};
  census_.add(census, window.begin);
  if (since_save_.seconds() >= batch_.journal->interval_seconds() || (has_entry_ && left_.empty())) save();
  if (has_entry_ && left_.empty()) batch_.journal->close(key_);
}

void Headway::save() {
  Journal::Entry entry{left_.begin, left_.end, census_.bad_rows, census_.first_bad_row, census_.zero_rows};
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

}  // namespace hrxdb::engines
