// The five albums that have the tracks most like row 0, where each 12 rows are an album. A kernel of our own
// scores the resident rows, and hrxdb picks the best of its scores.
#include <cmath>

#include "example.h"

constexpr unsigned kTracks = 12;
constexpr unsigned kThreads = 64;

__device__ float value_at(const hrxdb::GpuMatrix& vectors, std::uint64_t row, unsigned i) {
  const void* values = static_cast<const char*>(vectors.values) + row * vectors.stride_bytes;
  return vectors.dtype == hrxdb::DType::kF16 ? __half2float(static_cast<const __half*>(values)[i])
                                             : static_cast<const float*>(values)[i];
}

// A thread for each album, which is plain rather than quick. The query has length 1.
__global__ void score_albums(const hrxdb::GpuSegment tracks, const float* query, float* scores) {
  const std::uint64_t album = std::uint64_t{blockIdx.x} * kThreads + threadIdx.x;
  if (album * kTracks >= tracks.vectors.rows) return;
  float best = -INFINITY;
  for (std::uint64_t row = album * kTracks; row < (album + 1) * kTracks && row < tracks.vectors.rows; ++row) {
    float dot = 0;
    for (unsigned i = 0; i < tracks.vectors.columns; ++i) dot += query[i] * value_at(tracks.vectors, row, i);
    best = fmaxf(best, dot / static_cast<float>(sqrt(tracks.squared_norms[row])));
  }
  scores[album] = best;
}

int main(int argc, char** argv) {
  return example::run(argc, argv, [](const hrxdb::GpuCorpus& corpus, hipStream_t stream) {
    const auto albums = static_cast<unsigned>((corpus.rows() + kTracks - 1) / kTracks);
    const example::Buffer<std::uint64_t> first_row{1};
    const example::Buffer<float> query{corpus.dims()};
    const example::Buffer<float> scores{albums};
    corpus.gather({.rows = first_row.data(), .count = 1, .values = query.data(), .normalize = true}, stream);

    for (const hrxdb::GpuSegment& tracks : corpus.segments()) {  // A loaded corpus has just one.
      score_albums<<<albums / kThreads + 1, kThreads, 0, stream>>>(tracks, query.data(), scores.data());
    }

    hrxdb::GpuResults best{corpus.gpu()};
    hrxdb::GpuPrimitives{corpus.gpu()}.top_k({scores.data(), hrxdb::DType::kF32, 1, albums}, 5, best, stream);
    example::print(best);
  });
}
