// Writes and finds the sections of an .hrx file that hold its ids and their index. hrxdb(5) specifies them.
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

// Buffers the ids of all rows until they can be written to the file.
class IdBuffer {
 public:
  // Sets the id of a row. Rows must come in rising order, and those that are skipped have no id.
  void set(std::uint64_t row, std::string_view id);
  // Call after the last set(). The view is empty if no row has an id, and valid as long as this object.
  IdView finish(std::uint64_t rows);
  // Call after finish().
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

  // These verify checksums and throw on damage: check() for the slots that a lookup of `id` reads, and
  // check_repeats() for the list of duplicates.
  void check(std::string_view id) const;
  void check_repeats() const { file->check(lists.repeats.data(), lists.repeats.size_bytes()); }
};

// The index that the file holds, if any. It is valid as long as the file's mapped rows.
std::optional<StoredIdIndex> find_id_index(const Reader& reader, const RowBlock& vectors,
                                           const std::string& name);

// For a warning: "2 rows repeat an earlier row's id, such as 'a'".
std::string describe_repeats(std::uint64_t count, std::string_view example);
// Picks a row with a duplicate id to show in a warning. `repeats` must not be empty.
std::uint64_t example_row(std::span<const kernels::cpu::RepeatedKey> repeats);

}  // namespace hrxdb
