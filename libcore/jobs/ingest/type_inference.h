// Which type a column gets. It is the narrowest that loses nothing of any value, which may be string.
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
  // If most values are numbers or booleans, but the type is string: one of those that are to blame.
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
  Tally huge_;  // Integers past 64 bits.
  Tally wide_;  // Those of integers_ that a double cannot hold.
};

// The value that a datum has in a column whose type was inferred with it.
Value value_as(ColumnType type, const Datum& datum);

}  // namespace hrxdb
