// An open .hrx file.
#pragma once

#include <memory>

#include "base/id_list.h"
#include "base/row_block.h"
#include "formats/hrx/container.h"
#include "formats/reader.h"
#include "io/input.h"

namespace hrxdb::hrx {

class File : public Container {
 public:
  explicit File(Input& input);

  [[nodiscard]] const RowBlock& vectors() const { return vectors_; }
  [[nodiscard]] IdView ids() const { return ids_; }

 private:
  RowBlock vectors_;
  IdView ids_;
};

// Its next() verifies the file first.
std::unique_ptr<Reader> read_rows(File file);

}  // namespace hrxdb::hrx
