// The ids of consecutive rows, packed end to end. An id may hold any bytes. An empty id means "no id".
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/mapped_file.h"

namespace hrxdb {

// Id i is bytes[ends[i - 1], ends[i]). Both arrays may be part of a mapped file.
struct IdView {
  std::span<const std::uint64_t> ends;
  std::string_view bytes;
  const MappedFile* file = nullptr;  // If set, reads are verified against this file's checksums.

  [[nodiscard]] bool empty() const { return ends.empty(); }
  [[nodiscard]] std::size_t size() const { return ends.size(); }

  // Returns an empty id if the row is past the end or its offsets are corrupt.
  [[nodiscard]] std::string_view operator[](std::uint64_t row) const {
    if (row >= ends.size()) return {};
    if (file != nullptr) {
      file->check(&ends[row == 0 ? 0 : row - 1], (row == 0 ? 1 : 2) * sizeof(std::uint64_t));
    }
    const std::uint64_t begin = row == 0 ? 0 : ends[row - 1];
    if (begin > ends[row] || ends[row] > bytes.size()) return {};
    if (file != nullptr) file->check(bytes.data() + begin, ends[row] - begin);
    return bytes.substr(begin, ends[row] - begin);
  }
};

class IdList {
 public:
  void push_back(std::string_view id) {
    bytes_ += id;
    ends_.push_back(bytes_.size());
  }
  // Sets the id of a row at or past size(). Skipped rows get no id, and empty ids take no memory.
  void set(std::uint64_t row, std::string_view id) {
    if (id.empty()) return;
    ends_.resize(row, bytes_.size());
    push_back(id);
  }
  void clear() {
    ends_.clear();
    bytes_.clear();
  }

  [[nodiscard]] bool empty() const { return ends_.empty(); }
  [[nodiscard]] std::size_t size() const { return ends_.size(); }
  [[nodiscard]] IdView view() const { return {ends_, bytes_}; }
  [[nodiscard]] std::string_view operator[](std::uint64_t row) const { return view()[row]; }

 private:
  std::vector<std::uint64_t> ends_;
  std::string bytes_;
};

}  // namespace hrxdb
