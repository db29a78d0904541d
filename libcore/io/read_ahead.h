// Loads memory-mapped rows from disk before a scan needs them, and releases them afterwards.
#pragma once

#include <span>
#include <thread>
#include <vector>

#include "base/row_block.h"

namespace hrxdb {

// Drops the rows from the resident set. They are loaded again if they are touched. Blocks that are not in a
// mapped file are ignored.
void release_pages(std::span<const RowBlock> blocks);

// Without this, page faults would read small pieces and wait for each one. The requests can block, so a
// thread issues them and then ends. Blocks that are not in a mapped file are ignored.
class ReadAhead {
 public:
  explicit ReadAhead(std::vector<RowBlock> blocks);
  // Calls release_pages().
  ~ReadAhead();

  // Returns once all the rows have been asked for.
  void wait() {
    if (thread_.joinable()) thread_.join();
  }

 private:
  std::vector<RowBlock> blocks_;
  std::jthread thread_;
};

}  // namespace hrxdb
