// Damages a file in place, one way after another.
#pragma once

#include <doctest/doctest.h>
#include <fcntl.h>
#include <unistd.h>

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <functional>
#include <iterator>
#include <optional>
#include <string>
#include <vector>

#include "base/descriptor.h"
#include "hrxdb/error.h"

namespace damage {

using Offsets = std::vector<std::size_t>;

inline std::string content_of(const std::string& path) {
  std::ifstream file{path, std::ios::binary};
  return {std::istreambuf_iterator<char>{file}, {}};
}

// The message of the data error that `action` throws, if it does.
inline std::optional<std::string> refusal_of(const std::function<void()>& action) {
  try {
    action();
    return std::nullopt;
  } catch (const hrxdb::Error& error) {
    REQUIRE_MESSAGE(error.kind() == hrxdb::ErrorKind::kData, std::string{error.what()});
    return error.what();
  }
}

// Each method calls `test` while the file is damaged, and leaves it whole.
class Victim {
 public:
  explicit Victim(std::string path)
      : path_{std::move(path)},
        whole_{content_of(path_)},
        file_{::open(path_.c_str(), O_WRONLY | O_CLOEXEC)} {
    REQUIRE_FALSE(whole_.empty());
  }

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::size_t size() const { return whole_.size(); }

  // `lengths` ascend.
  void cut(const Offsets& lengths, const std::function<void()>& test) {
    for (std::size_t i = lengths.size(); i-- > 0;) {
      INFO(path_, " cut to ", lengths[i], " bytes");
      REQUIRE(::ftruncate(file_.get(), static_cast<off_t>(lengths[i])) == 0);
      test();
    }
    write(0, whole_);
  }

  // Flips the bits of `mask` in the byte at each offset.
  void change(const Offsets& offsets, unsigned mask, const std::function<void()>& test) {
    for (const std::size_t offset : offsets) {
      INFO(path_, " with byte ", offset, " changed by ", mask);
      write(offset, std::string(1, static_cast<char>(whole_[offset] ^ mask)));
      test();
      write(offset, whole_.substr(offset, 1));
    }
  }

 private:
  void write(std::size_t offset, const std::string& bytes) {
    REQUIRE(::pwrite(file_.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset)) ==
            std::ssize(bytes));
  }

  std::string path_;
  std::string whole_;
  hrxdb::Descriptor file_;
};

inline Offsets offsets_in(std::size_t begin, std::size_t end, std::size_t step = 1) {
  Offsets offsets;
  for (std::size_t offset = begin; offset < end; offset += step) offsets.push_back(offset);
  return offsets;
}

}  // namespace damage
