// The ids that ingest has read, and the rows that it leaves out because of them.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "formats/line_reader.h"
#include "store/id_sections.h"
#include "store/ingest.h"

namespace hrxdb {

class IngestedIds {
 public:
  // For messages: "b.jsonl: row 7".
  using Place = std::function<std::string(std::uint64_t row)>;

  // Indexes the ids of so many rows.
  IngestedIds(IdSpool spool, std::uint64_t rows);
  IngestedIds(const IngestedIds&) = delete;
  IngestedIds& operator=(const IngestedIds&) = delete;

  [[nodiscard]] bool empty() const { return !index_; }

  // These two need some row to have an id. The first drops every row with a listed one.
  void exclude(LineReader& list, const WarningHandler& on_warning);
  // Returns how many of the rows that are left have the id of an earlier one.
  std::uint64_t settle_duplicates(Duplicates rule, const Place& place, const WarningHandler& on_warning);

  // A mark for each row read, or empty if all stay.
  [[nodiscard]] const std::vector<bool>& dropped() const { return dropped_; }
  // Writes the ids of the rows that stay, and their index, if there are any. Returns whether there are.
  bool write(hrx::Writer& writer);

 private:
  void index(IdSpool spool, std::uint64_t rows);
  void drop(std::uint64_t row);
  [[nodiscard]] bool is_dropped(std::uint64_t row) const { return !dropped_.empty() && dropped_[row]; }
  [[nodiscard]] std::uint64_t earliest_like(std::uint64_t row) const;

  IdSpool spool_;
  IdView ids_;
  std::optional<kernels::cpu::IdIndex> index_;
  std::vector<bool> dropped_;
};

}  // namespace hrxdb
