// Stores ids as end offsets and bytes, and their index as a hash table that is used in place.
#include "store/id_sections.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/bytes.h"
#include "formats/hrx/hrx_file.h"

namespace hrxdb {
namespace {

using kernels::HashReport;
using kernels::HashSlot;
using kernels::cpu::RepeatedKey;

constexpr std::string_view kSlotsSection = "ids.slots";
constexpr std::string_view kRepeatsSection = "ids.repeats";
constexpr std::string_view kReportSection = "ids.report";
static_assert(sizeof(HashSlot) == 16 && sizeof(RepeatedKey) == 16 && sizeof(HashReport) == 48);

}  // namespace

void IdBuffer::set(std::uint64_t row, std::string_view id) {
  if (id.empty()) return;
  end_rows_before(row);
  bytes_.write(id);
  end_rows_before(row + 1);
}

void IdBuffer::end_rows_before(std::uint64_t row) {
  const std::uint64_t end = bytes_.size();
  while (ends_.size() < row * sizeof end) ends_.write(&end, sizeof end);
}

IdView IdBuffer::finish(std::uint64_t rows) {
  if (bytes_.size() == 0) return {};
  end_rows_before(rows);
  return {items_in<std::uint64_t>(ends_.finish()), as_chars(bytes_.finish())};
}

void IdBuffer::write(hrx::Writer& writer) const {
  writer.copy_section(hrx::kIdEnds, hrx::Need::kRequired, ends_);
  writer.copy_section(hrx::kIdBytes, hrx::Need::kRequired, bytes_);
}

void write_id_index(hrx::Writer& writer, const kernels::cpu::IdIndex& index) {
  writer.write_section(kSlotsSection, index.slots, hrx::Need::kSkippable);
  writer.write_section(kRepeatsSection, index.repeats, hrx::Need::kSkippable);
  writer.write_section(kReportSection, std::span{&index.report, 1}, hrx::Need::kSkippable);
}

void StoredIdIndex::check(std::string_view id) const {
  const kernels::HashTable table{lists.slots.data(), lists.slots.size() - kernels::slot_count(0)};
  file->check(&lists.slots[table.home(table.hash(kernels::cpu::id_key(id)))],
              kernels::kMaxProbes * sizeof(HashSlot));
}

std::optional<StoredIdIndex> find_id_index(const Reader& reader, const RowBlock& vectors,
                                           const std::string& name) {
  const auto slots = reader.section(kSlotsSection);
  const auto repeats = reader.section(kRepeatsSection);
  const auto report = reader.section(kReportSection);
  if (!slots || !repeats || !report) return std::nullopt;
  if (slots->size() < kernels::slot_count(1) * sizeof(HashSlot) || slots->size() % sizeof(HashSlot) != 0 ||
      repeats->size() % sizeof(RepeatedKey) != 0 || report->size() != sizeof(HashReport)) {
    throw hrx::damaged(name, "a section of the id index has an impossible size");
  }
  vectors.file->check(report->data(), report->size());
  return StoredIdIndex{{items_in<HashSlot>(*slots), items_in<RepeatedKey>(*repeats)},
                       load<HashReport>(report->data()),
                       vectors.file};
}

std::string describe_repeats(std::uint64_t count, std::string_view example) {
  if (count == 1) return fmt::format("1 row repeats an earlier row's id, '{}'", example);
  return fmt::format("{} rows repeat an earlier row's id, such as '{}'", count, example);
}

std::uint64_t example_row(std::span<const RepeatedKey> repeats) {
  constexpr std::size_t kMaxRead = 256;
  return std::ranges::min(repeats.first(std::min(repeats.size(), kMaxRead)), {}, &RepeatedKey::row).row;
}

}  // namespace hrxdb
