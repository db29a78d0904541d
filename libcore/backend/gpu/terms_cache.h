// The row terms of one image. They depend on the metric and the exclusions, and are kept while those last.
#pragma once

#include <algorithm>
#include <memory>

#include "backend/engine.h"
#include "backend/gpu/resources.h"

namespace hrxdb::gpu {

class TermsCache {
 public:
  // Queues whatever is needed for the first `tiles` tiles, which are measured, to have the batch's terms.
  const RowTerms* cover(const Stream& stream, const Search& search, const RowSet& excluded,
                        std::uint32_t tiles) {
    auto* terms = terms_.hold<RowTerms>(kernels::round_up(search.rows.count, kTileRows));
    const auto& bitmap = excluded.bitmap();
    const auto words =
        static_cast<std::uint32_t>(bitmap ? std::min<std::size_t>(bitmap->size(), kMaxRows / 64) : 0);
    auto* device_bitmap = device_bitmap_.hold<std::uint64_t>(words);
    if (bitmap != bitmap_ && words != 0) stream.upload(device_bitmap, bitmap->data(), words);
    if (bitmap != bitmap_ || search.metric != metric_) tiles_ = 0;
    bitmap_ = bitmap;
    metric_ = search.metric;

    if (tiles > tiles_) {
      make_row_terms(stream.enter(), search, {tiles_ * kTileRows, tiles * kTileRows}, {device_bitmap, words},
                     terms);
      tiles_ = tiles;
    }
    return terms;
  }

  [[nodiscard]] std::size_t bytes() const { return terms_.bytes() + device_bitmap_.bytes(); }

 private:
  DeviceBuffer terms_;
  DeviceBuffer device_bitmap_;
  Metric metric_ = Metric::kCosine;
  std::shared_ptr<const RowSet::Bitmap> bitmap_;
  std::uint32_t tiles_ = 0;
};

}  // namespace hrxdb::gpu
