// Host rows that a GPU reads where they lie. Where it shares the host's memory, an upload would only
// hold a second copy of them.
#pragma once

#include <cstdint>

#include "backend/engine.h"
#include "backend/gpu/resources.h"
#include "kernels/gpu/layout.h"

namespace hrxdb::gpu {

class BorrowedRows {
 public:
  BorrowedRows() = default;
  // Borrows nothing unless the memory is shared or `forced` is set, the corpus is one run of FP16 rows laid
  // out as on the device, and the runtime agrees.
  BorrowedRows(const backend::Source& source, int ordinal, bool forced) {
    const RowBlock& rows = source.segments.front();
    const bool fits = source.segments.size() == 1 && rows.dtype == DType::kF16 &&
                      rows.stride_bytes == rows.row_bytes() && rows.row_bytes() % kChunkBytes == 0 &&
                      reinterpret_cast<std::uintptr_t>(rows.data) % kChunkBytes == 0;
    if (!fits || !(forced || shares_memory(ordinal))) return;

    rows.check();  // The device will read them behind our back.
    // A mapped file can only be registered for reading, which not every runtime offers.
    constexpr unsigned kReadOnly = 8;
    void* host = const_cast<std::byte*>(rows.data);
    const std::size_t bytes = rows.rows * rows.row_bytes();
    if (hipHostRegister(host, bytes, kReadOnly) == hipSuccess ||
        hipHostRegister(host, bytes, 0) == hipSuccess) {
      registration_.reset(host);
      if (hipHostGetDevicePointer(&device_, host, 0) != hipSuccess) device_ = nullptr;
    }
    static_cast<void>(hipGetLastError());
  }

  // Null if the rows must be uploaded.
  [[nodiscard]] std::uint16_t* halves() const { return static_cast<std::uint16_t*>(device_); }

 private:
  static bool shares_memory(int ordinal) {
    const auto has = [&](auto attribute) {
      int value = 0;
      return hipDeviceGetAttribute(&value, attribute, ordinal) == hipSuccess && value != 0;
    };
    const bool shares =
        has(hipDeviceAttributeIntegrated) || has(hipDeviceAttributePageableMemoryAccessUsesHostPageTables);
    static_cast<void>(hipGetLastError());
    return shares;
  }

  Owned<void*, hipHostUnregister> registration_;
  void* device_ = nullptr;
};

}  // namespace hrxdb::gpu
