// An open .hrx file, with views of its vectors and ids.
#pragma once

#include <memory>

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
  [[nodiscard]] IdView ids() const { return ids_; }

 private:
  RowBlock vectors_;
  IdView ids_;
};

// The reader's first call to next() verifies the whole file. map() does not.
std::unique_ptr<Reader> read_rows(HrxFile file);

}  // namespace hrxdb::hrx
