// Hashes the rows in runs of a fixed length, which threads can do in parallel, and then hashes those hashes.
#include "store/rows_checksum.h"

#include <algorithm>
#include <array>
#include <vector>

#include "base/checksum.h"
#include "base/thread_pool.h"
#include "kernels/contract/portable.h"
#include "store/corpus_impl.h"
#include "store/round_row.h"
#include "store/row_groups.h"

namespace hrxdb {
namespace {

constexpr std::uint64_t kRunValues = 1 << 17;  // Part of the file format.
constexpr std::size_t kTaskDocuments = 64;

std::uint64_t run_rows(std::uint32_t dims) { return kRunValues / std::max(dims, 1U); }

std::uint64_t checksum_of_runs(std::span<const std::uint64_t> runs) {
  return Checksum{}.add(runs.data(), runs.size_bytes()).value();
}

// A run is hashed as FP16 if FP16 holds it exactly, and otherwise as FP32. So typical files are hashed as
// they are stored.
std::uint64_t run_checksum(RowBlock rows) {
  std::vector<float> widened(rows.dtype == DType::kF16 || rows.dtype == DType::kF32 ? 0
                                                                                    : rows.rows * rows.dims);
  if (!widened.empty()) {
    for (std::uint64_t row = 0; row < rows.rows; ++row) read_row(rows, row, &widened[row * rows.dims]);
    rows = {reinterpret_cast<const std::byte*>(widened.data()), rows.rows, rows.dims, DType::kF32,
            rows.dims * sizeof(float)};
  }
  rows.check();
  Checksum checksum;
  if (rows.dtype == DType::kF16 || !fits_f16(rows)) {
    rows.for_each_run([&](const std::byte* data, std::size_t bytes) { checksum.add(data, bytes); });
    return checksum.value();
  }
  std::vector<std::uint16_t> halves(rows.dims);
  for (std::uint64_t row = 0; row < rows.rows; ++row) {
    round_row(rows.row(row), rows.dims, halves.data());
    checksum.add(halves.data(), halves.size() * sizeof halves[0]);
  }
  return checksum.value();
}

}  // namespace

std::uint64_t rows_checksum(const Corpus& corpus, unsigned threads) {
  const Corpus::Impl& impl = corpus.impl();
  if (impl.segments.size() == 1 && impl.segments[0].stored_checksum) return *impl.segments[0].stored_checksum;
  if (impl.has_documents) {
    std::vector<std::uint64_t> documents(impl.rows);
    Parallel{threads}.for_each(impl.rows, kTaskDocuments, [&](std::size_t row, unsigned) {
      const Segment& segment = impl.segment_of(row);
      documents[row] = run_checksum(segment.vectors_of(row - segment.first_row));
    });
    return checksum_of_runs(documents);
  }
  decode(row_groups(impl), threads);
  const std::uint64_t length = run_rows(impl.dims);
  std::vector<std::uint64_t> runs(kernels::ceil_div(impl.rows, length));
  Parallel{threads}.for_each_slice(impl.rows, length, [&](Slice run, unsigned) {
    const Segment& segment = impl.segment_of(run.begin);
    RowBlock rows = segment.values.slice(run.begin - segment.first_row, run.size());
    std::vector<float> joined;
    if (run.end > segment.first_row + segment.values.rows) {  // The run continues in the next file.
      joined.resize(run.size() * impl.dims);
      for (std::uint64_t row = run.begin; row < run.end; ++row)
        corpus.gather({&row, 1}, std::span{joined}.subspan((row - run.begin) * impl.dims, impl.dims));
      rows = {reinterpret_cast<const std::byte*>(joined.data()), run.size(), impl.dims, DType::kF32,
              impl.dims * sizeof(float)};
    }
    runs[run.begin / length] = run_checksum(rows);
  });
  return checksum_of_runs(runs);
}

void write_rows_checksum(hrx::Writer& writer, std::uint32_t dims, DType dtype) {
  const std::size_t row_bytes = dims * value_bytes(dtype);
  std::vector<std::byte> values(run_rows(dims) * row_bytes);
  std::vector<std::uint64_t> runs;
  for (std::uint64_t first = 0; first < writer.rows(); first += run_rows(dims)) {
    const std::uint64_t rows = std::min(run_rows(dims), writer.rows() - first);
    writer.read_vectors(first * row_bytes, std::span{values}.first(rows * row_bytes));
    runs.push_back(run_checksum({values.data(), rows, dims, dtype, row_bytes}));
  }
  writer.write_section(hrx::kRowsChecksum, std::array{checksum_of_runs(runs)}, hrx::Need::kSkippable);
}

}  // namespace hrxdb
