// The row terms of a corpus's images. They are kept while the metric and the exclusions stay the same.
#pragma once

#include "backend/gpu/resources.h"
#include "backend/gpu/sizes.h"

namespace hrxdb::gpu {

class TermsCache {
 public:
  // Gives the search the terms of its first `tiles` tiles, which are measured, and queues any that it lacks.
  void cover(Queue queue, Search& search, Bitmap excluded, std::uint32_t tiles) {
    Terms& own = images_[search.image.bits / 8];
    auto* terms = own.memory.hold<RowTerms>(padded_rows(search.rows));
    if (search.metric != own.metric) own.tiles = 0;
    own.metric = search.metric;
    if (tiles > own.tiles) {
      make_row_terms(queue, search, {own.tiles * kTileRows, tiles * kTileRows}, excluded, terms);
      own.tiles = tiles;
    }
    search.row_terms = terms;
  }

  // For when the exclusions have changed.
  void forget() {
    for (Terms& terms : images_) terms.tiles = 0;
  }

  [[nodiscard]] std::size_t bytes() const {
    std::size_t sum = 0;
    for (const Terms& terms : images_) sum += terms.memory.bytes();
    return sum;
  }

 private:
  struct Terms {
    DeviceBuffer memory;
    Metric metric = Metric::kCosine;
    std::uint32_t tiles = 0;
  };

  Terms images_[3];  // For 4 bits or packed ones, 8 and 16.
};

}  // namespace hrxdb::gpu
