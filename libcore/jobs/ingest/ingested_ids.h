// The ids that ingest has read, and the rows that it leaves out because of them.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "formats/list_file.h"
#include "jobs/ingest/ingest.h"
#include "store/id_sections.h"

namespace hrxdb {

class IngestedIds {
 public:
  // For messages: "b.jsonl: row 7".
  using Place = std::function<std::string(std::uint64_t row)>;

  // Told of each row that a later one with its id replaces.
  using OnReplaced = std::function<void(std::uint64_t old_row, std::uint64_t new_row)>;

  // Indexes the ids of so many rows. Those in `excluded` are dropped at once, and must have no id.
  IngestedIds(IdSpool spill, std::uint64_t rows, std::span<const std::uint64_t> excluded);
  IngestedIds(const IngestedIds&) = delete;
  IngestedIds& operator=(const IngestedIds&) = delete;

  [[nodiscard]] bool empty() const { return !index_; }

  // These two need some row to have an id. The first drops every row with a listed one.
  void exclude(ListReader& list, const WarningHandler& on_warning);
  // Returns how many of the rows that are left have the id of an earlier one.
  std::uint64_t settle_duplicates(Duplicates rule, const Place& place, const OnReplaced& on_replaced,
                                  const WarningHandler& on_warning);

  // A mark for each row read, or empty if all stay.
  [[nodiscard]] const std::vector<bool>& dropped() const { return dropped_; }
  // Writes the ids of the rows that stay, and their index, if there are any. Returns whether there are.
  bool write(hrx::Writer& writer);

 private:
  void index(IdSpool spill, std::uint64_t rows);
  void drop(std::uint64_t row);
  [[nodiscard]] bool is_dropped(std::uint64_t row) const { return !dropped_.empty() && dropped_[row]; }
  [[nodiscard]] std::uint64_t earliest_like(std::uint64_t row) const;

  std::uint64_t rows_read_;
  IdSpool spill_;
  IdView ids_;
  std::optional<kernels::cpu::IdIndex> index_;
  std::vector<bool> dropped_;
};

}  // namespace hrxdb
