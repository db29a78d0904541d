// Keeps the nearest rows of many rows in a scratch file, which a resumed job goes on with.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>

#include "hrxdb/types.h"
#include "jobs/resume/checkpoint.h"

namespace hrxdb::jobs {

class NeighbourFile {
 public:
  // If the checkpoint is kept, the file is named after `path`.
  NeighbourFile(Checkpoint& checkpoint, const std::string& path);

  // Rows must come in rising order. A long list may be added in pieces.
  void add(std::uint64_t row, std::span<const Hit> hits);

  // Calls `visit` for each of these rows that has any hits, in order.
  using Visit = std::function<void(std::uint64_t row, std::span<const Hit> hits)>;
  void for_each(RowRange rows, const Visit& visit);

 private:
  [[nodiscard]] std::uint64_t first_entry_from(std::uint64_t row);

  std::shared_ptr<OutputFile> file_;
};

}  // namespace hrxdb::jobs
