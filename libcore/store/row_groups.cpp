// Finds row groups, decodes them on several threads, and reads or copies their rows in one pass.
#include "store/row_groups.h"

#include <algorithm>

#include "base/allowance.h"
#include "base/errors.h"
#include "base/thread_pool.h"
#include "store/decoded_rows.h"
#include "store/prefix.h"

namespace hrxdb {

bool RowGroup::is_decoded() const {
  return !segment->decoded || segment->decoded->has(segment->first_group + number);
}

std::uint64_t RowGroup::cursor_bytes() const {
  return segment->decoded ? segment->table->groups[number].vector_cursor_bytes + 4 * kChunkBytes : 0;
}

RowGroup group_of(const Corpus::Impl& corpus, std::uint64_t row) {
  const Segment& segment = corpus.segment_of(row);
  const std::uint64_t first = segment.first_row;
  if (!segment.table) return {&segment, 0, segment.rows()};
  const std::vector<TableGroup>& groups = segment.table->groups;
  const auto group =
      std::ranges::partition_point(groups, [&](const TableGroup& g) { return first + g.rows.end <= row; });
  return {&segment,
          static_cast<std::size_t>(group - groups.begin()),
          {first + group->rows.begin, first + group->rows.end}};
}

std::vector<RowGroup> row_groups(const Corpus::Impl& corpus, RowRange rows, const RowSet& excluded) {
  std::vector<RowGroup> groups;
  for (rows = rows & RowRange{0, corpus.rows}; !rows.empty();) {
    const RowGroup group = group_of(corpus, rows.begin);
    if (!contains_all(excluded, group.rows & rows)) groups.push_back(group);
    rows.begin = group.rows.end;
  }
  return groups;
}

bool contains_all(const RowSet& set, RowRange rows) {
  while (!rows.empty() && set.contains(rows.begin)) {
    const bool is_full_word = rows.begin % 64 == 0 && (*set.bitmap())[rows.begin / 64] == UINT64_MAX;
    rows.begin += is_full_word ? 64 : 1;
  }
  return rows.empty();
}

unsigned decoding_threads(std::uint64_t bytes_each, unsigned threads, std::uint64_t memory_bytes) {
  constexpr std::uint64_t kFreeBytes = 256 << 20;  // These do not count against a budget.
  const unsigned most = threads_for(threads);
  if (most * bytes_each <= kFreeBytes) return most;
  const std::uint64_t bytes =
      kFreeBytes + (memory_bytes != 0 ? memory_bytes / 2 : available_memory_bytes() / 4);
  return static_cast<unsigned>(std::clamp<std::uint64_t>(bytes / bytes_each, 1, most));
}

void decode(std::vector<RowGroup> groups, unsigned threads, std::uint64_t memory_bytes) {
  std::erase_if(groups, std::mem_fn(&RowGroup::is_decoded));
  if (groups.empty()) return;
  const std::uint64_t bytes = std::ranges::max(groups, {}, &RowGroup::cursor_bytes).cursor_bytes();
  const auto decode_one = [&](std::size_t i, unsigned /*thread*/) {
    groups[i].segment->decoded->decode(groups[i].segment->first_group + groups[i].number);
  };
  try {
    Parallel{decoding_threads(bytes, threads, memory_bytes)}.for_each(groups.size(), decode_one);
  } catch (const Error&) {
    Parallel{1}.for_each(groups.size(), decode_one);  // Report the first bad row, not the first to be found.
  }
}

void decode_groups_of(const Corpus::Impl& corpus, std::span<const std::uint64_t> rows) {
  if (!corpus.has_tables) return;
  std::vector<RowGroup> groups;
  for (const std::uint64_t row : rows) {
    if (!groups.empty() && groups.back().rows.contains(row)) continue;
    if (const RowGroup group = group_of(corpus, row); !group.is_decoded()) groups.push_back(group);
  }
  const auto start_of = [](const RowGroup& group) { return group.rows.begin; };
  std::ranges::sort(groups, {}, start_of);
  groups.erase(std::ranges::unique(groups, {}, start_of).begin(), groups.end());
  decode(std::move(groups));
}

void RowCursor::seek(const RowGroup& group, std::uint64_t row) {
  if (!left_.contains(row)) {
    cursor_.reset();
    cursor_ = read_first_values(*group.segment->table, group.number, corpus_.dims);
    left_ = group.rows;
  }
  const std::size_t row_bytes = group.segment->values.row_bytes();
  const std::uint64_t step = std::min(row - left_.begin, kChunkBytes / row_bytes);
  std::vector<std::byte> skipped(step * row_bytes);
  for (; left_.begin < row; left_.begin += std::min(step, row - left_.begin)) {
    cursor_->read(std::min(step, row - left_.begin), skipped.data());
  }
}

std::vector<RowBlock> RowCursor::read(RowRange rows, std::byte* buffer) {
  corpus_.refuse_documents();
  std::vector<RowBlock> blocks;
  while (!rows.empty()) {
    const RowGroup group = group_of(corpus_, rows.begin);
    const RowRange own = rows & group.rows;
    RowBlock block = group.segment->values.slice(own.begin - group.segment->first_row, own.size());
    if (!group.is_decoded()) {
      seek(group, own.begin);
      cursor_->read(own.size(), buffer);
      left_.begin = own.end;
      block.data = buffer;
      block.file = nullptr;
      buffer += own.size() * block.row_bytes();
    }
    blocks.push_back(block);
    rows.begin = own.end;
  }
  return blocks;
}

void RowCursor::gather(std::span<const std::uint64_t> rows, std::span<float> values) {
  float* out = values.data();
  while (!rows.empty()) {
    const auto gap =
        std::ranges::adjacent_find(rows, [](std::uint64_t a, std::uint64_t b) { return b != a + 1; });
    const std::size_t count = gap == rows.end() ? rows.size() : gap - rows.begin() + 1;
    buffer_.resize(std::max(buffer_.size(), count * corpus_.dims * value_bytes(corpus_.dtype)));
    for (const RowBlock& block : read({rows[0], rows[0] + count}, buffer_.data())) {
      for (std::uint64_t i = 0; i < block.rows; ++i, out += block.dims) read_row(block, i, out);
    }
    rows = rows.subspan(count);
  }
}

}  // namespace hrxdb
