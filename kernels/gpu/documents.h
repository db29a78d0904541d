// What the kernels for MaxSim read and write, and the host functions that queue them.
//
//   prepare   scales each query vector q to FP16, and gives it the weight |q| / Σ|q|;
//   scan      adds up, for each query and document, each vector's weight times its highest product;
//   bound     turns those sums into upper bounds on the scores;
//   rescore   gives exact scores to the documents that select_top_k() finds to have the highest bounds.
//
// The host repeats the last step until no bound that is left can beat a query's k-th score.
//
// Exact   With u = q / |q|, the score is Σ |q| max u·x, over the query's vectors and the document's. A
//         scan's u·x is off by at most fp16_scan_error() times the document's longest |x|. So is a maximum
//         of those, and so is their weighted mean. Adding one slice's part to that mean errs by under 2^-23
//         times the longest |x|, in any order, and kMargin covers the other roundings.
#pragma once

#include <cstdint>

#include "kernels/gpu/launch.h"

namespace hrxdb::gpu {

// A team multiplies this many vectors of one query at a time. A query's last slice is filled with zeros.
inline constexpr std::uint32_t kSliceVectors = 16;

// Documents on the device. Their vectors lie end to end.
struct Documents {
  // `squares` is not used. The scaled FP16 copies of one document's FP32 vectors share the scale of its
  // longest.
  Rows vectors;
  std::uint32_t count = 0;
  const std::uint32_t* starts = nullptr;  // Each one's first vector, and then the number of vectors.
  double* longest = nullptr;              // Each one's largest |x|. NaN if it is empty or not finite.

  [[nodiscard]] HRXDB_SHARED RowRun vectors_of(std::size_t document) const {
    return {starts[document], starts[document + 1]};
  }
};

struct DocumentQuery {
  RowRun vectors;  // Among those of the search.
  std::uint32_t first_slice = 0;
  double norms = 0;  // Σ|q|, which prepare writes.

  [[nodiscard]] HRXDB_SHARED std::uint32_t slices() const {
    return kernels::ceil_div(vectors.end - vectors.begin, kSliceVectors);
  }
};

struct DocumentSearch {
  Documents documents;

  std::uint32_t query_count = 0;
  DocumentQuery* queries = nullptr;
  float* values = nullptr;    // The queries' vectors, as they were given.
  double* doubles = nullptr;  // The same, at the pitch of the documents' vectors.

  std::uint32_t slices = 0;
  std::uint32_t code_bytes = 0;     // Of one query vector, in whole steps.
  std::byte* codes = nullptr;       // For each vector of each slice.
  float* weights = nullptr;         // Likewise.
  std::uint32_t* owners = nullptr;  // For each slice, its query.

  RowRun range;          // The documents to search.
  RowRun range_vectors;  // Their vectors.
  // For each query, `pitch` values: one for each document of the range, and then padding. They start as 0,
  // and hold the scan's sums and then the bounds. NaN stands for a document that is not eligible, or has been
  // rescored.
  float* bounds = nullptr;
  std::uint32_t pitch = 0;
};

// A document that rescore has looked at.
struct Nominee {
  Key bound;    // With the document's place in the range for its row. 0 if the query has no more documents.
  float score;  // NaN if the bound is under the query's floor.
};

struct Nominations {
  std::uint32_t depth = 0;      // How many each query has.
  Key* highest = nullptr;       // From select_top_k().
  Key* floors = nullptr;        // For each query, the lowest key that is worth an exact score.
  Nominee* nominees = nullptr;  // Only written.
};

// documents.hip
void measure_documents(Queue queue, const Documents& documents, DeviceRowStats* stats);
void prepare_queries(Queue queue, const DocumentSearch& search);
void bound_scores(Queue queue, const DocumentSearch& search, Bitmap excluded, bool flushes_subnormals);
void rescore_nominees(Queue queue, const DocumentSearch& search, const Nominations& nominations);
void score_pairs(Queue queue, const DocumentSearch& search, const QueryRow* pairs, std::uint32_t count,
                 float* scores);

// scan_documents.hip. A scan's range has at least one vector.
void scan_documents_plain(Queue queue, const DocumentSearch& search);
void scan_documents_matrix(Queue queue, const DocumentSearch& search);

// vendor/scan_documents_hopper.hip. It keeps the queries in shared memory, which limits their dimensions.
inline constexpr std::uint32_t kMaxPipelinedDocumentDims = 1280;
void scan_documents_pipelined(Queue queue, const DocumentSearch& search);

}  // namespace hrxdb::gpu
