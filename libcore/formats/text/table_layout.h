// Works out from a table's first records which columns hold the vector and the id.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "formats/reader.h"
#include "formats/text/table_sample.h"

namespace hrxdb {

struct KeptColumn {
  std::size_t index = 0;
  bool decimal_comma = false;
};

struct TableLayout {
  std::uint64_t first_line = 0;  // Of the first row.
  std::vector<std::string> names;
  std::size_t width = 0;
  std::size_t filled_width = 0;  // Without columns at the end that seem always to be empty.
  std::optional<std::size_t> id_column;
  std::optional<std::size_t> vector_column;  // The vector is in one cell,
  std::vector<std::size_t> value_columns;    // or else has a column for each value.
  std::vector<KeptColumn> kept_columns;
  bool decimal_comma = false;
};

// Returns nothing for a table with no rows. Throws where the table could be read in more than one way.
std::optional<TableLayout> find_layout(const TableSample& sample, const std::string& name,
                                       const ReadRequest& request);

}  // namespace hrxdb
