// What the tests of the public API share. Like them, it uses only the public headers.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "hrxdb/error.h"

namespace hrxdb {

// Each test works in an empty folder of its own.
class InFolder {
 public:
  InFolder() { std::filesystem::current_path(::mkdtemp(path_.data())); }
  ~InFolder() {
    std::filesystem::current_path(before_);
    std::filesystem::remove_all(path_);
  }

 private:
  std::filesystem::path before_ = std::filesystem::current_path();
  std::string path_ = std::filesystem::absolute(std::filesystem::temp_directory_path()) / "hrxdb-api-XXXXXX";
};

inline std::optional<ErrorKind> refusal(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.kind();
  }
  return std::nullopt;
}

}  // namespace hrxdb
