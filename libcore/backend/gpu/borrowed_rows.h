// Host rows that a GPU reads where they lie, which the schedule's in_place=1 asks for.
//
// It saves a second copy on a GPU that shares the host's memory, but is never the default. It pins every page
// of the corpus, and AMD's runtime is far slower to pin a mapped file than to copy it.
#pragma once

#include <cstdint>

#include "backend/engine.h"
#include "backend/gpu/resources.h"
#include "kernels/gpu/layout.h"

namespace hrxdb::gpu {

class BorrowedRows {
 public:
  BorrowedRows() = default;
  // Borrows nothing unless it is `wanted`, the corpus is one run of FP16 rows laid out as on the device, and
  // the runtime agrees.
  BorrowedRows(const backend::Source& source, bool wanted) {
    const RowBlock& rows = source.segments.front();
    const bool fits = source.segments.size() == 1 && rows.dtype == DType::kF16 &&
                      rows.stride_bytes == rows.row_bytes() && rows.row_bytes() % kChunkBytes == 0 &&
                      reinterpret_cast<std::uintptr_t>(rows.data) % kChunkBytes == 0;
    if (!wanted || !fits) return;

    rows.check();  // The device will read them behind our back.
    // A mapped file can only be registered for reading, which not every runtime offers.
    constexpr unsigned kReadOnly = 8;
    void* host = const_cast<std::byte*>(rows.data);
    const std::size_t bytes = rows.rows * rows.row_bytes();
    if (!succeeded(hipHostRegister(host, bytes, kReadOnly)) && !succeeded(hipHostRegister(host, bytes, 0)))
      return;
    registration_.reset(host);
    if (!succeeded(hipHostGetDevicePointer(&device_, host, 0))) device_ = nullptr;
  }

  // Null if the rows must be uploaded.
  [[nodiscard]] std::uint16_t* halves() const { return static_cast<std::uint16_t*>(device_); }

 private:
  Owned<void*, hipHostUnregister> registration_;
  void* device_ = nullptr;
};

}  // namespace hrxdb::gpu
