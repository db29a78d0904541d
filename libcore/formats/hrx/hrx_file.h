// An open .hrx file, with views of its vectors and ids.
#pragma once

#include <memory>
#include <vector>

#include "base/id_list.h"
#include "base/row_block.h"
#include "formats/hrx/container.h"
#include "formats/reader.h"
#include "io/input.h"

namespace hrxdb::hrx {

class HrxFile : public Container {
 public:
  explicit HrxFile(Input& input);

  [[nodiscard]] const RowBlock& vectors() const { return vectors_; }
  // Reads and checks where each document lies among the vectors. Empty if the rows are plain.
  [[nodiscard]] std::vector<RowRange> read_document_ranges() const;
  [[nodiscard]] IdView ids() const { return ids_; }

 private:
  RowBlock vectors_;
  IdView ids_;
};

// The reader's first call to next() verifies the whole file. map() does not.
std::unique_ptr<Reader> read_rows(HrxFile file);

}  // namespace hrxdb::hrx
