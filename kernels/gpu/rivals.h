// The k-means kernels for rounds in which each row has a label already. The centroids are the queries of a
// scan of the rows' heads, which looks only for *rivals*: centroids that may be as near as a row's own.
//
//   reset    empties each centroid's list of candidates, and gives it its floor;
//   floors   scores each row against its own centroid, and folds that score into its coefficients;
//   scan     appends to a centroid's candidates each row whose bound reaches that score;
//   collect  adds the candidates to the spilled ones, except for the centroid's own rows;
//   contest  scores those exactly, and keeps each row's best;
//   settle   writes the labels, and moves the rows that have changed cluster.
//
// If the spills fill up, nothing has been changed yet, and the pass is left to the kernels of assign.h.
#pragma once

#include <cstdint>

#include "kernels/gpu/assign.h"

namespace hrxdb::gpu {

// The arrays have room for whole tiles.
struct Rivals {
  Assign job;
  Search search;  // Its rows are those of the pass, and its queries the encoded centroids.
  BoundCoeffs* row_coeffs = nullptr;
  Key* best = nullptr;  // For each row.
};

// rivals.hip
void find_floors(Queue queue, const Rivals& rivals);
void collect_rivals(Queue queue, const Rivals& rivals);
// Both the contest and the settling. `count` is the number of spills.
void settle_rivals(Queue queue, const Rivals& rivals, std::uint32_t count);

}  // namespace hrxdb::gpu
