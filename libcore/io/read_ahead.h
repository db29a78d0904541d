// Brings mapped rows in from the disk before they are read, and lets go of them after.
#pragma once

#include <thread>
#include <vector>

#include "base/row_block.h"

namespace hrxdb {

// Page faults alone would read a little at a time, and wait for each piece. Rows of no file are left alone.
class ReadAhead {
 public:
  explicit ReadAhead(std::vector<RowBlock> blocks);
  ReadAhead(const ReadAhead&) = delete;
  ReadAhead& operator=(const ReadAhead&) = delete;
  // Takes the rows out of the resident set. They come back if they are touched again.
  ~ReadAhead();

 private:
  std::vector<RowBlock> blocks_;
  std::jthread thread_;
};

}  // namespace hrxdb
