// Searches a tensor where it lies on a GPU, with queries and results that stay there. One thread at a time
// may use it.
#pragma once

#include <cstdint>

#include "hrxdb/gpu.h"
#include "python/native/arrays.h"
#include "python/native/call.h"

namespace hrxdb::python {

class GpuRows {
 public:
  // `padded` is laid out for GpuCorpus::adopt, and the first `dims` values of each row count.
  GpuRows(const AnyArray& padded, std::uint32_t dims, std::uintptr_t stream, const nb::dict& given);

  // Queues a search, and returns its scores, rows, counts and statuses, for DLPack. The next search replaces
  // them.
  static nb::tuple search(nb::pointer_and_handle<GpuRows> self, const AnyArray& queries,
                          std::uintptr_t stream, const nb::dict& given);
  // Raises the first error among those results. `first` is the number of their first query.
  void raise_error(std::uint64_t first);

 private:
  std::shared_ptr<Warnings> warnings_ = std::make_shared<Warnings>();
  int device_type_;  // As DLPack has it.
  Gpu gpu_;
  GpuResults results_{gpu_};
  std::optional<GpuSearcher> searcher_;
};

}  // namespace hrxdb::python
