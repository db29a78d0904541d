// The ids that ingest has read. It decides which rows to drop as excluded or duplicate, and writes the rest.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "formats/list_file.h"
#include "hrxdb/ingest.h"
#include "store/id_sections.h"

namespace hrxdb {

class IngestedIds {
 public:
  // For messages: "b.jsonl: row 7".
  using Place = std::function<std::string(std::uint64_t row)>;

  // Called for each row that is replaced by a later one with the same id.
  using OnReplaced = std::function<void(std::uint64_t old_row, std::uint64_t new_row)>;

  // Indexes the ids of `rows` rows. The rows in `excluded` are dropped at once, and must have no id.
  IngestedIds(IdBuffer spill, std::uint64_t rows, std::span<const std::uint64_t> excluded);
  IngestedIds(const IngestedIds&) = delete;
  IngestedIds& operator=(const IngestedIds&) = delete;

  [[nodiscard]] bool empty() const { return !index_; }

  // Drops every row whose id is in the list. Call this and settle_duplicates() only if !empty().
  void exclude(ListReader& list, const WarningHandler& on_warning);
  // Applies `rule` to the rows that repeat an earlier row's id, and returns how many such rows there are.
  std::uint64_t settle_duplicates(Duplicates rule, const Place& place, const OnReplaced& on_replaced,
                                  const WarningHandler& on_warning);

  // For each row read, whether it is dropped. Empty if none is.
  [[nodiscard]] const std::vector<bool>& dropped() const { return dropped_; }
  // Writes the ids of the remaining rows, and their index. Returns false if none of them has an id.
  bool write(hrx::Writer& writer);

 private:
  void index(IdBuffer spill, std::uint64_t rows);
  void drop(std::uint64_t row);
  [[nodiscard]] bool is_dropped(std::uint64_t row) const { return !dropped_.empty() && dropped_[row]; }
  [[nodiscard]] std::uint64_t earliest_like(std::uint64_t row) const;

  std::uint64_t rows_read_;
  IdBuffer spill_;
  IdView ids_;
  std::optional<kernels::cpu::IdIndex> index_;
  std::vector<bool> dropped_;
};

}  // namespace hrxdb
