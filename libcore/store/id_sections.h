// The sections of an .hrx file that hold its ids and their index, as hrxdb(5) specifies them.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "base/id_list.h"
#include "formats/hrx/hrx_writer.h"
#include "formats/reader.h"
#include "io/spill_buffer.h"
#include "kernels/cpu/id_index.h"

namespace hrxdb {

// The ids of all rows, on their way into a file.
class IdSpool {
 public:
  // Names a row after those so far, and leaves any between without ids.
  void set(std::uint64_t row, std::string_view id);
  // Ends the writing. The view is empty if no row has an id, and valid as long as this.
  IdView finish(std::uint64_t rows);
  // After finish().
  void write(hrx::Writer& writer) const;

 private:
  void end_rows_before(std::uint64_t row);

  SpillBuffer ends_;
  SpillBuffer bytes_;
};

void write_id_index(hrx::Writer& writer, const kernels::cpu::IdIndex& index);

struct StoredIdIndex {
  kernels::cpu::IdIndexView lists;
  kernels::HashReport report;
  const MappedFile* file = nullptr;

  // Each throws if it finds damage: in the slots that a lookup of this id would read, or among the repeats.
  void check(std::string_view id) const;
  void check_repeats() const { file->check(lists.repeats.data(), lists.repeats.size_bytes()); }
};

// The index that the file holds, if any. It is valid as long as the file's mapped rows.
std::optional<StoredIdIndex> find_id_index(const Reader& reader, const RowBlock& vectors,
                                           const std::string& name);

// For a warning: "2 rows repeat an earlier row's id, such as 'a'".
std::string describe_repeats(std::uint64_t count, std::string_view example);
// The row of an early one of the repeats, of which there is at least one.
std::uint64_t example_row(std::span<const kernels::cpu::Repeat> repeats);

}  // namespace hrxdb
