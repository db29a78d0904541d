// Finds a table's header and its first rows, among titles and comments.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "formats/reader.h"
#include "formats/text/table_sample.h"

namespace hrxdb {

struct TableHeader {
  std::size_t width = 0;                  // 0 if nothing in the sample looks like a table of vectors.
  std::vector<std::string> names;         // One for each column, or none.
  std::vector<const SampleRecord*> rows;  // The records that follow, without the comments.
};

// Throws where a line could be either a header or a row, unless the request says which.
TableHeader find_header(const TableSample& sample, const std::string& name, const ReadRequest& request);

}  // namespace hrxdb
