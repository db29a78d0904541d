// The system calls behind descriptor.h, with their retry loops and error messages.
#include "base/descriptor.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <cstdlib>

#include "base/errors.h"

namespace hrxdb {

Descriptor::~Descriptor() {
  if (number_ >= 0) ::close(number_);
}

std::string temporary_folder() {
  const char* folder = ::secure_getenv("TMPDIR");
  return folder != nullptr && *folder != '\0' ? folder : "/tmp";
}

Descriptor open_temporary_file() {
  const std::string folder = temporary_folder();
  std::string path = folder + "/hrxdb-XXXXXX";
  Descriptor file{::mkostemp(path.data(), O_CLOEXEC)};
  if (!file) {
    throw data_error(io_error(folder, "create a temporary file").what(), "set TMPDIR to a writable folder");
  }
  ::unlink(path.c_str());
  return file;
}

std::size_t read_some(int descriptor, void* data, std::size_t bytes, const std::string& name) {
  while (true) {
    const ssize_t count = ::read(descriptor, data, bytes);
    if (count >= 0) return static_cast<std::size_t>(count);
    if (errno == EAGAIN) {  // A parent process may have left a pipe non-blocking.
      pollfd request{.fd = descriptor, .events = POLLIN};
      ::poll(&request, 1, -1);
    } else if (errno != EINTR) {
      throw io_error(name, "read");
    }
  }
}

void read_all_at(int descriptor, std::uint64_t offset, std::span<std::byte> bytes, const std::string& name) {
  while (!bytes.empty()) {
    const ssize_t count = ::pread(descriptor, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) throw io_error(name, "read");
    if (count == 0) throw data_error(name + ": the file was cut short while it was being read");
    offset += static_cast<std::uint64_t>(count);
    bytes = bytes.subspan(static_cast<std::size_t>(count));
  }
}

void write_all(int descriptor, std::string_view bytes, const std::string& name) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(count));
    } else if (errno == EPIPE) {  // Only where SIGPIPE is ignored.
      throw data_error(name + ": the pipe was closed");
    } else if (errno == EAGAIN) {  // A parent process may have left a pipe non-blocking.
      pollfd request{.fd = descriptor, .events = POLLOUT};
      ::poll(&request, 1, -1);
    } else if (errno != EINTR) {
      throw io_error(name, "write");
    }
  }
}

void write_all_at(int descriptor, std::uint64_t offset, std::span<const std::byte> bytes,
                  const std::string& name) {
  while (!bytes.empty()) {
    const ssize_t count = ::pwrite(descriptor, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) throw io_error(name, "write");
    offset += static_cast<std::uint64_t>(count);
    bytes = bytes.subspan(static_cast<std::size_t>(count));
  }
}

}  // namespace hrxdb
