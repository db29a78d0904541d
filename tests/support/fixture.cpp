#include "support/fixture.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <stdexcept>

#include "hrxdb/ingest.h"

namespace fixture {
namespace {

using hrxdb::Corpus;
using hrxdb::DType;

template <typename T>
void append(std::string& bytes, T value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

std::uint16_t half_bits(float value) {
  const int sign = std::signbit(value) ? 0x8000 : 0;
  if (!std::isfinite(value)) return sign | (std::isnan(value) ? 0x7E00 : 0x7C00);
  const int exponent = std::max(std::ilogb(value), -14);
  return sign | (((exponent + 14) << 10) + static_cast<int>(std::ldexp(std::fabs(value), 10 - exponent)));
}

Corpus in_memory(std::span<const float> values, std::uint32_t dims, DType dtype, std::size_t spare_bytes) {
  const std::string bytes = encode(values, dtype);
  const std::shared_ptr<char> memory = guarded_memory(bytes.size() + spare_bytes);
  std::ranges::copy(bytes, memory.get());
  return Corpus::from_memory(memory.get(), dtype, values.size() / dims, dims, memory);
}

Corpus from_file(const std::string& name, const std::string& bytes, const hrxdb::ReadOptions& options,
                 bool ingested = false) {
  std::string folder = std::filesystem::temp_directory_path() / "hrxdb-test-XXXXXX";
  if (::mkdtemp(folder.data()) == nullptr) throw std::runtime_error{"cannot make " + folder};
  const std::shared_ptr<void> remover{nullptr, [&](void*) { std::filesystem::remove_all(folder); }};
  const std::string path = folder + "/" + name;
  std::ofstream{path, std::ios::binary} << bytes;
  if (!ingested) return Corpus::open({path}, options);
  const auto store = options.dtype == DType::kF32 ? options.dtype : std::nullopt;
  hrxdb::ingest({path}, path + ".hrx", {.read = options, .store = store});
  return Corpus::open({path + ".hrx"});
}

Corpus segment_of(const Matrix& rows, std::size_t first, DType dtype, const Layout& layout) {
  const std::size_t count = std::min(layout.segment_rows, rows.rows() - first);
  const std::span values = std::span{rows.values}.subspan(first * rows.dims, count * rows.dims);
  const std::string name = "rows-" + std::to_string(first);
  const bool ingested = layout.storage == Storage::kIngested ||
                        (layout.storage == Storage::kSomeIngested && first / layout.segment_rows % 3 != 0);
  if (layout.storage == Storage::kFile || ingested) {
    return from_file(name + ".raw", encode(values, dtype),
                     {.format = "raw", .dims = rows.dims, .dtype = dtype, .skip_bad = layout.skip_bad},
                     ingested);
  }
  if (layout.storage == Storage::kStrided) {
    std::string bytes;
    for (std::size_t row = first; row < first + count; ++row) {
      append(bytes, rows.dims);
      bytes += encode(rows.row(row), dtype);
    }
    return from_file(name + (dtype == DType::kU8 ? ".bvecs" : ".fvecs"), bytes,
                     {.skip_bad = layout.skip_bad});
  }
  return in_memory(values, rows.dims, dtype, layout.storage == Storage::kMisaligned ? 1 : 0);
}

}  // namespace

Corpus corpus_of(const Matrix& rows, const Layout& layout) {
  if (rows.rows() <= layout.segment_rows) return segment_of(rows, 0, layout.dtypes.front(), layout);
  std::vector<Corpus> segments;
  for (std::size_t first = 0; first < rows.rows(); first += layout.segment_rows) {
    segments.push_back(
        segment_of(rows, first, layout.dtypes[segments.size() % layout.dtypes.size()], layout));
  }
  return Corpus::concatenate(segments);
}

std::string encode(std::span<const float> values, DType dtype) {
  std::string bytes;
  for (const float value : values) {
    switch (dtype) {
      case DType::kF16: append(bytes, half_bits(value)); break;
      case DType::kBF16: append<std::uint16_t>(bytes, std::bit_cast<std::uint32_t>(value) >> 16); break;
      case DType::kF32: append(bytes, value); break;
      case DType::kF64: append(bytes, double{value}); break;
      case DType::kU8: append(bytes, static_cast<std::uint8_t>(value)); break;
      case DType::kI8: append(bytes, static_cast<std::int8_t>(value)); break;
    }
  }
  return bytes;
}

std::shared_ptr<char> guarded_memory(std::size_t bytes) {
  const auto page = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  const std::size_t readable = (bytes + page - 1) / page * page;
  void* start = ::mmap(nullptr, readable + page, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc{};
  ::madvise(start, readable, MADV_HUGEPAGE);  // Where it works, reading gigabytes of zeros takes few faults.
  char* guard = static_cast<char*>(start) + readable;
  ::mprotect(guard, page, PROT_NONE);
  return {guard - bytes, [=](char*) { ::munmap(start, readable + page); }};
}

}  // namespace fixture
