// How an IVF index of either type uses a GPU's memory. A quarter of the budget is kept for workspaces.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>

#include "backend/gpu/sizes.h"
#include "backend/gpu/upload.h"
#include "backend/list_scanner.h"

namespace hrxdb::gpu {

struct IndexBudget {
  // Without the rows, the index needs `stand_in_bytes` besides its lists. Throws if neither way fits.
  IndexBudget(const backend::InvertedLists& lists, const backend::IndexedRows& corpus,
              std::uint64_t stand_in_bytes, int ordinal, const DeviceOptions& options) {
    check(hipSetDevice(ordinal), "select the device");
    const bool is_given = options.memory_bytes != 0;
    const std::uint64_t rows_bytes = corpus.source.rows * RowBytes{corpus.source, Encoding::kValues}.total();
    const std::uint64_t list_bytes = lists.rows.size_bytes() + lists.codebook.size_bytes() +
                                     lists.codes.size_bytes() + lists.terms.size_bytes();
    bytes = is_given ? options.memory_bytes : free_device_bytes() + (corpus.is_loaded ? rows_bytes : 0);
    holds_rows = (list_bytes + rows_bytes) / 3 * 4 <= bytes || (corpus.is_loaded && !is_given);
    spare_bytes = bytes / 4 * 3 - std::min(list_bytes + rows_bytes, bytes / 4 * 3);
    if (!holds_rows) {
      backend::expect_room(fmt::format("{}:{}", kBackendName, ordinal), "the index",
                           (list_bytes + std::min(rows_bytes, stand_in_bytes)) / 3 * 4, bytes, is_given);
    }
    expect_row_count(corpus.source.rows);
  }

  std::uint64_t bytes;
  bool holds_rows;
  std::uint64_t spare_bytes;  // For sketches beside the rows.
};

}  // namespace hrxdb::gpu
