// The row terms of one image. They depend on the metric and the exclusions, and are kept while those last.
#pragma once

#include "backend/engine.h"
#include "backend/gpu/device_bitmap.h"
#include "backend/gpu/resources.h"

namespace hrxdb::gpu {

class TermsCache {
 public:
  // Queues whatever is needed for the first `tiles` tiles, which are measured, to have the batch's terms.
  const RowTerms* cover(const Stream& stream, const Search& search, const RowSet& excluded,
                        std::uint32_t tiles) {
    auto* terms = terms_.hold<RowTerms>(kernels::round_up(search.rows.count, kTileRows));
    if (!excluded_.holds(excluded) || search.metric != metric_) tiles_ = 0;
    const Bitmap bitmap = excluded_.send(stream, excluded);
    metric_ = search.metric;

    if (tiles > tiles_) {
      make_row_terms(stream.enter(), search, {tiles_ * kTileRows, tiles * kTileRows}, bitmap, terms);
      tiles_ = tiles;
    }
    return terms;
  }

  [[nodiscard]] std::size_t bytes() const { return terms_.bytes() + excluded_.bytes(); }

 private:
  DeviceBuffer terms_;
  DeviceBitmap excluded_;
  Metric metric_ = Metric::kCosine;
  std::uint32_t tiles_ = 0;
};

}  // namespace hrxdb::gpu
