// The engine for a copy of some of the rows. It translates row numbers to places in the copy, and back.
#include <algorithm>
#include <utility>

#include "search/engines/engines.h"

namespace hrxdb::engines {
namespace {

using backend::Batch;

class SubsetEngine final : public ForwardingEngine {
 public:
  SubsetEngine(const backend::Source& source, std::vector<std::uint64_t> rows, EnginePtr copy,
               unsigned threads)
      : ForwardingEngine{host_engine(source, threads)}, rows_{std::move(rows)}, copy_{std::move(copy)} {}

  void search(const Batch& batch, backend::HitLists lists) override {
    const Batch local = localise(batch);
    if (local.rows.empty()) return void(std::fill_n(lists.counts.begin(), batch.count, 0));
    copy_->search(local, lists);
    // The hits were written with a stride of local.k, which may be less than batch.k. Spread them out from
    // the last to the first, so that none is overwritten.
    for (std::size_t query = batch.count; query-- > 0;) {
      for (std::size_t rank = lists.counts[query]; rank-- > 0;) {
        const Hit hit = lists.hits[query * local.k + rank];
        lists.hits[query * batch.k + rank] = {rows_[hit.row], hit.score};
      }
    }
  }

  [[nodiscard]] backend::RowStats row_stats() override { return {}; }
  [[nodiscard]] std::size_t preferred_batch() const override { return copy_->preferred_batch(); }
  void report(SearchStats& stats) const override { copy_->report(stats); }

  backend::Benchmarks benchmarks() override {
    return {
        .time_scan = [this](const Batch& batch) { return copy_->benchmarks().time_scan(localise(batch)); }};
  }

 private:
  Batch localise(Batch batch) {
    const auto place_of = [&](std::uint64_t row) {
      return static_cast<std::uint64_t>(std::ranges::lower_bound(rows_, row) - rows_.begin());
    };
    if (batch.excluded.bitmap() != excluded_.bitmap()) {
      excluded_ = batch.excluded;
      RowSet::Bitmap places(kernels::ceil_div<std::size_t>(rows_.size(), 64));
      for (std::size_t i = 0; i < rows_.size(); ++i)
        places[i / 64] |= std::uint64_t{excluded_.contains(rows_[i])} << i % 64;
      excluded_places_ = RowSet::from_bitmap(std::move(places));
    }
    batch.rows = {place_of(batch.rows.begin), place_of(batch.rows.end)};
    batch.excluded = excluded_places_;
    batch.k = std::min<std::uint64_t>(batch.k, rows_.size());
    return batch;
  }

  const std::vector<std::uint64_t> rows_;
  const EnginePtr copy_;
  RowSet excluded_;  // Those of the last batch.
  RowSet excluded_places_;
};

}  // namespace

EnginePtr of_subset(const backend::Source& source, std::vector<std::uint64_t> rows, EnginePtr copy,
                    unsigned threads) {
  return std::make_unique<SubsetEngine>(source, std::move(rows), std::move(copy), threads);
}

}  // namespace hrxdb::engines
