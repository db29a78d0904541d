// The order in which a search visits tiles.
//
// Rows are only cheap to scan once there is a floor, and a floor from a sample lets through about k rows
// for each further sample of that size. So each round is a few times larger than all before it. Rounds take
// evenly spaced tiles, so that a sorted or clustered file gives as good a floor as a shuffled one.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "kernels/gpu/layout.h"

namespace hrxdb::gpu {

struct Pace {
  std::uint32_t first_tiles;  // The most tiles to scan with no floor.
  std::uint32_t growth;       // At least 2.
};

// Fills `rounds` so that they cover tiles [begin, end) once each, after `scanned` others.
inline void plan_rounds(std::uint32_t scanned, std::uint32_t begin, std::uint32_t end, Pace pace,
                        std::vector<Round>& rounds) {
  const std::uint32_t tiles = end - begin;
  const double opening = std::max<double>(pace.first_tiles, static_cast<double>(scanned) * (pace.growth - 1));
  const double ratio = std::max(1.0, tiles / opening);
  const auto later_rounds = static_cast<unsigned>(std::ceil(std::log(ratio) / std::log(pace.growth)));
  // The least growth that needs no more rounds.
  const auto growth =
      static_cast<std::uint32_t>(std::ceil(std::pow(ratio, 1.0 / std::max(1U, later_rounds))));

  rounds.assign(later_rounds + 1, Round{.first = begin});
  std::uint32_t stride = 1;
  std::uint32_t left = tiles;
  for (unsigned i = later_rounds; i > 0; --i) {
    const std::uint32_t earlier = kernels::ceil_div(left, growth);
    rounds[i] = {begin, stride, growth, left - earlier};
    stride *= growth;
    left = earlier;
  }
  rounds[0] = {begin, stride, 0, left};
  std::erase_if(rounds, [](const Round& round) { return round.tiles == 0; });
}

}  // namespace hrxdb::gpu
