// The place for the vectors of Parquet and Arrow files once they are decoded.
//
// A segment's `values` point here from the start, but a row group is written only when something needs its
// rows in place. RowBlock::check() sees to that. A single pass needs none, as it reads through a RowCursor
// instead.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <span>

#include "base/mapped_file.h"
#include "formats/tables/table_file.h"

namespace hrxdb {

struct Segment;

class DecodedRows {
 public:
  // Up to this size the rows are kept in memory, and otherwise in a temporary file.
  static constexpr std::uint64_t kMemoryBytes = std::uint64_t{64} << 20;

  // Makes one for all the segments that have a table, and points them to it.
  static void reserve(std::span<Segment> segments);

  explicit DecodedRows(std::span<const Segment> segments);

  [[nodiscard]] std::uint64_t bytes() const { return file_.bytes().size(); }
  // Groups are numbered across the tables. Any thread may call these.
  [[nodiscard]] bool has(std::size_t group) const {
    return groups_[group].is_done.load(std::memory_order_acquire);
  }
  void decode(std::size_t group);

 private:
  struct Group {
    Group(std::shared_ptr<const TableFile> its_table, std::size_t its_number, std::uint64_t start)
        : table{std::move(its_table)}, number{its_number}, offset{start} {}

    std::shared_ptr<const TableFile> table;
    std::size_t number;
    std::uint64_t offset;
    std::mutex mutex;
    std::atomic<bool> is_done = false;
  };

  // Returns the size of all the groups.
  std::uint64_t add_groups(std::span<const Segment> segments);
  void fill(std::uint64_t offset, std::size_t size);
  int descriptor();

  std::uint32_t dims_;  // Fewer than a table has, if there is a prefix.
  std::deque<Group> groups_;
  MappedFile file_;
  std::mutex creating_;
  int descriptor_ = -1;  // file_ owns it.
};

}  // namespace hrxdb
