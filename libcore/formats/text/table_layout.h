// Works out from a table's first records which columns hold the vector and the id.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "formats/fields/field_choice.h"
#include "formats/text/table_sample.h"

namespace hrxdb {

struct TableLayout {
  std::uint64_t first_line = 0;     // Of the first row.
  std::vector<std::string> header;  // Lines that repeat it are skipped. Empty if one could be a row.
  std::size_t width = 0;
  std::size_t filled_width = 0;  // Without columns at the end that seem always to be empty.
  bool starts_with_text = false;
  FieldChoice columns;
  FieldList spare_columns;  // Unnamed and empty so far, beside the values: a spare delimiter makes one.
  bool decimal_comma = false;
  std::vector<bool> kept_decimal_commas;  // For each kept column.
};

// Returns nothing for a table with no rows. Throws where the table could be read in more than one way.
std::optional<TableLayout> find_layout(const TableSample& sample, const std::string& name,
                                       const ReadRequest& request);

}  // namespace hrxdb
