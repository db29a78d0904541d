// The latest set of rows that a search was given, on the device.
#pragma once

#include <algorithm>
#include <memory>

#include "backend/gpu/resources.h"
#include "hrxdb/row_set.h"

namespace hrxdb::gpu {

class DeviceBitmap {
 public:
  [[nodiscard]] bool holds(const RowSet& rows) const { return rows.bitmap() == bitmap_; }

  // Queues its upload, unless it is there already.
  Bitmap send(const Stream& stream, const RowSet& rows) {
    const auto& bitmap = rows.bitmap();
    const auto count =
        static_cast<std::uint32_t>(bitmap ? std::min<std::size_t>(bitmap->size(), kMaxRows / 64) : 0);
    const bool is_new = !holds(rows);
    if (is_new) bitmap_.reset();  // A failure below loses the old set.
    auto* words = words_.hold<std::uint64_t>(count);
    if (is_new && count != 0) stream.upload(words, bitmap->data(), count);
    bitmap_ = bitmap;
    return {words, count};
  }

  [[nodiscard]] std::size_t bytes() const { return words_.bytes(); }

 private:
  DeviceBuffer words_;
  std::shared_ptr<const RowSet::Bitmap> bitmap_;
};

}  // namespace hrxdb::gpu
