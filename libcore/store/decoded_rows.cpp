// Reserves addresses for all row groups, and writes each to a sparse file when it is first needed.
#include "store/decoded_rows.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "base/bytes.h"
#include "base/cancellation.h"
#include "base/errors.h"
#include "store/corpus_impl.h"
#include "store/prefix.h"

namespace hrxdb {

void DecodedRows::reserve(std::span<Segment> segments) {
  if (std::ranges::all_of(segments, [](const Segment& segment) { return !segment.table; })) return;
  const auto rows = std::make_shared<DecodedRows>(segments);
  std::size_t group = 0;
  for (Segment& segment : segments) {
    if (!segment.table) continue;
    segment.decoded = rows;
    segment.first_group = group;
    segment.values.data = &rows->file_.bytes()[rows->groups_[group].offset];
    segment.values.file = &rows->file_;
    group += segment.table->groups.size();
  }
}

DecodedRows::DecodedRows(std::span<const Segment> segments)
    : dims_{segments.front().values.dims},
      file_{segments.front().name, add_groups(segments), std::bind_front(&DecodedRows::fill, this)} {}

std::uint64_t DecodedRows::add_groups(std::span<const Segment> segments) {
  std::uint64_t bytes = 0;
  for (const Segment& segment : segments) {
    for (std::size_t i = 0; segment.table && i < segment.table->groups.size(); ++i) {
      groups_.emplace_back(segment.table, i, bytes);
      bytes = saturating_add(
          bytes, saturating_multiply(segment.table->groups[i].rows.size(), segment.values.row_bytes()));
    }
  }
  return bytes;
}

void DecodedRows::fill(std::uint64_t offset, std::size_t size) {
  auto group = static_cast<std::size_t>(std::ranges::upper_bound(groups_, offset, {}, &Group::offset) -
                                        groups_.begin() - 1);
  for (; group < groups_.size() && groups_[group].offset < offset + size; ++group) decode(group);
}

int DecodedRows::descriptor() {
  const std::scoped_lock lock{creating_};
  if (descriptor_ >= 0) return descriptor_;
  Descriptor file =
      bytes() <= kMemoryBytes ? Descriptor{::memfd_create("hrxdb", MFD_CLOEXEC)} : open_temporary_file();
  const int number = file.get();
  if (!file || ::ftruncate(number, static_cast<off_t>(bytes())) != 0)
    throw io_error(temporary_folder(), "write");
  file_.attach(std::move(file));
  return descriptor_ = number;
}

void DecodedRows::decode(std::size_t group) {
  if (has(group)) return;
  Group& own = groups_[group];
  const std::scoped_lock lock{own.mutex};
  if (own.is_done) return;
  const int file = descriptor();
  const std::uint64_t rows = own.table->groups[own.number].rows.size();
  const std::size_t row_bytes = dims_ * value_bytes(own.table->shape.dtype);
  const std::uint64_t step = std::min(rows, kChunkBytes / row_bytes);
  std::vector<std::byte> chunk(step * row_bytes);
  const auto cursor = read_first_values(*own.table, own.number, dims_);
  for (std::uint64_t first = 0; first < rows; first += step) {
    const std::uint64_t count = std::min(step, rows - first);
    throw_if_cancelled();
    cursor->read(count, chunk.data());
    try {
      write_all_at(file, own.offset + first * row_bytes, std::span{chunk}.first(count * row_bytes),
                   temporary_folder());
    } catch (const Error& error) {
      throw Error{error.kind(), error.what(), "set TMPDIR to a folder with more room", error.error_number()};
    }
  }
  own.is_done.store(true, std::memory_order_release);
}

}  // namespace hrxdb
