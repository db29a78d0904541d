// An owned file descriptor, temporary files, and reads and writes that retry when they are interrupted.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace hrxdb {

class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_{number} {}
  Descriptor(Descriptor&& other) noexcept : number_{other.release()} {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  explicit operator bool() const { return number_ >= 0; }
  [[nodiscard]] int get() const { return number_; }
  int release() { return std::exchange(number_, -1); }

 private:
  int number_ = -1;
};

// Where temporary files go: TMPDIR, or else /tmp.
std::string temporary_folder();

// Opens a new file in temporary_folder(). It has no name, so it is deleted when it is closed.
Descriptor open_temporary_file();

// Waits for at least one byte, and returns 0 at the end of the file. `name` is used in error messages.
std::size_t read_some(int descriptor, void* data, std::size_t bytes, const std::string& name);
void read_all_at(int descriptor, std::uint64_t offset, std::span<std::byte> bytes, const std::string& name);
void write_all(int descriptor, std::string_view bytes, const std::string& name);
void write_all_at(int descriptor, std::uint64_t offset, std::span<const std::byte> bytes,
                  const std::string& name);

}  // namespace hrxdb
