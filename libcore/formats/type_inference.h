// Infers a column's type from its values: the narrowest type that loses nothing, or else string.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "formats/datum.h"
#include "hrxdb/types.h"

namespace hrxdb {

class TypeInference {
 public:
  void add(const Datum& datum);

  [[nodiscard]] ColumnType type() const;
  [[nodiscard]] bool is_all_null() const { return is_all_null_; }
  // If the type is string although most values are numbers or booleans, returns a value that forced that.
  [[nodiscard]] std::optional<std::string> culprit() const;

 private:
  // How many values are of one kind, and the first of them.
  struct Tally {
    std::uint64_t count = 0;
    std::string first;
  };

  Tally booleans_;
  Tally integers_;
  Tally floats_;
  Tally strings_;
  Tally json_;
  Tally huge_;  // Integers past 64 bits.
  Tally wide_;  // Those of integers_ that a double cannot hold.
  bool is_all_null_ = true;
};

// Converts a datum to the type that was inferred for its column.
Value value_as(ColumnType type, const Datum& datum);

}  // namespace hrxdb
