// Writes output through a temporary file, and renames that over the target once it is safely on disk.
#include "io/output_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <climits>
#include <cstdio>
#include <filesystem>

#include "base/errors.h"
#include "base/text.h"
#include "io/file_stamp.h"

namespace hrxdb {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kBufferBytes = 256 << 10;
constexpr std::uint64_t kWritebackBytes = 16 << 20;
constexpr int kMaxLinks = 40;

// Returns the descriptor that a path such as /dev/stdout refers to. Opening the path again would truncate a
// file that the shell had opened for appending.
std::optional<int> inherited_descriptor(std::string_view path) {
  if (path == "-" || path == "/dev/stdout") return STDOUT_FILENO;
  if (path == "/dev/stderr") return STDERR_FILENO;
  for (const std::string_view folder : {"/dev/fd/", "/proc/self/fd/"}) {
    if (!path.starts_with(folder)) continue;
    const auto number = parse_count(path.substr(folder.size()));
    if (number && *number <= INT_MAX) return static_cast<int>(*number);
  }
  return std::nullopt;
}

// Replacing a symbolic link means replacing what it points to, whether or not that exists yet.
fs::path follow_links(fs::path path) {
  std::error_code error;
  for (int links = 0; links < kMaxLinks && fs::is_symlink(path, error); ++links) {
    path = path.parent_path() / fs::read_symlink(path, error);
  }
  return path;
}

fs::path folder_of(const fs::path& path) { return path.has_parent_path() ? path.parent_path() : "."; }

std::string link_to(const Descriptor& file) { return "/proc/self/fd/" + std::to_string(file.get()); }

// Calls create(name) with hidden names next to `target` until one is unused, and returns that name. On
// failure it returns "" and leaves errno set.
template <typename Create>
std::string claim_name_beside(const fs::path& target, const Create& create) {
  const std::string stem = folder_of(target) / (".hrxdb-" + std::to_string(::getpid()) + "-");
  for (unsigned attempt = 0;; ++attempt) {
    std::string name = stem + std::to_string(attempt);
    if (create(name.c_str())) return name;
    if (errno != EEXIST) return {};
  }
}

// A rename survives a power cut only after its folder has been synced too.
void sync_folder_of(const fs::path& path) {
  if (const Descriptor folder{::open(folder_of(path).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)}) {
    ::fsync(folder.get());
  }
}

bool link_as(const Descriptor& file, const char* name) {
  return ::linkat(AT_FDCWD, link_to(file).c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0;
}

// Ids may hold control characters, which a terminal would obey. This escapes them as JSON does.
std::string escape_controls(std::string_view text) {
  std::string shown;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const bool is_c1 = text[at] == '\xC2' && at + 1 < text.size() && (text[at + 1] & 0xE0) == 0x80;
    at += is_c1 ? 1 : 0;
    if (is_c1 || is_control(text[at]) || text[at] == '\x7F') {
      shown += fmt::format("\\u{:04x}", static_cast<unsigned char>(text[at]));
    } else {
      shown += text[at];
    }
  }
  return shown;
}

std::function<void(bool)>& guard() {
  static std::function<void(bool)> function = [](bool /*is_last*/) {};
  return function;
}

}  // namespace

void OutputFile::set_guard(std::function<void(bool)> function) { guard() = std::move(function); }

std::string OutputFile::unpublished_path() const { return temporary_.empty() ? link_to(file_) : temporary_; }

std::optional<std::string> OutputFile::target_of(const std::string& path) {
  if (inherited_descriptor(path)) return std::nullopt;
  struct stat status{};
  if (::stat(path.c_str(), &status) == 0 ? !S_ISREG(status.st_mode) : errno != ENOENT) return std::nullopt;
  return follow_links(path);
}

void OutputFile::refuse_to_empty(const std::string& path, std::string_view cause) {
  if (!target_of(path) || FileStamp::of(path).value_or(FileStamp{}).bytes == 0) return;
  throw data_error(fmt::format("{}, so {} is left as it was", cause, path),
                   "delete it first, if an empty one is what you want");
}

OutputFile::OutputFile(const std::string& path, Content content) : name_{path == "-" ? "stdout" : path} {
  if (path.empty()) throw usage_error("the output file's name is empty");
  if (content == Content::kScratch) {
    name_ = temporary_folder();
    file_ = open_temporary_file();
    return;
  }
  if (const auto target = target_of(path)) {
    target_ = *target;
    create_beside_target();
    return;
  }
  const auto inherited = inherited_descriptor(path);
  file_ = Descriptor{inherited ? ::fcntl(*inherited, F_DUPFD_CLOEXEC, 0)
                               : ::open(path.c_str(), O_WRONLY | O_CLOEXEC | O_NOCTTY)};
  if (!file_) throw io_error(name_, "write");
  is_terminal_ = ::isatty(file_.get()) != 0;
  if (content != Content::kText && is_terminal_) {
    throw usage_error("binary output would go to a terminal",
                      "name a file with `output`, or redirect the output");
  }
  if (content == Content::kPatched) stream_ = std::exchange(file_, open_temporary_file());
}

OutputFile::OutputFile(const std::string& path, UnfinishedFile kept)
    : name_{path},
      target_{follow_links(path)},
      temporary_{std::move(kept.path)},
      is_kept_{true},
      file_{std::move(kept.file)},
      flushed_bytes_{kept.bytes},
      writeback_bytes_{kept.bytes} {
  const auto end = static_cast<off_t>(kept.bytes);
  if (::ftruncate(file_.get(), end) != 0 || ::lseek(file_.get(), end, SEEK_SET) < 0) {
    throw io_error(temporary_, "write");
  }
  inherit_permissions();
}

OutputFile::~OutputFile() {
  if (!temporary_.empty() && !is_kept_) ::unlink(temporary_.c_str());
}

void OutputFile::create_beside_target() {
  const bool replaces = ::access(target_.c_str(), F_OK) == 0;
  const mode_t mode = replaces ? 0600 : 0666;
  // A rename would bypass the old file's write protection.
  if (replaces && ::access(target_.c_str(), W_OK) != 0) throw io_error(name_, "write");

  file_ = Descriptor{::open(folder_of(target_).c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, mode)};
  if (!file_ || ::access(link_to(file_).c_str(), F_OK) != 0) {
    temporary_ = claim_name_beside(target_, [&](const char* name) {
      file_ = Descriptor{::open(name, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode)};
      return static_cast<bool>(file_);
    });
    if (temporary_.empty()) throw io_error(name_, "create");
  }
  inherit_permissions();
}

void OutputFile::inherit_permissions() {
  struct stat old{};
  if (is_private_ || ::stat(target_.c_str(), &old) != 0) return;
  // If the group cannot be kept, its permissions must not pass to a different group.
  const bool has_group = ::fchown(file_.get(), static_cast<uid_t>(-1), old.st_gid) == 0;
  ::fchmod(file_.get(), old.st_mode & (has_group ? 0777 : 0707));
}

void OutputFile::make_private() {
  is_private_ = true;
  ::fchmod(file_.get(), 0600);
}

void OutputFile::write(std::string_view bytes) {
  if (buffer_.size() + bytes.size() >= kBufferBytes) flush();
  if (bytes.size() >= kBufferBytes) {
    send(bytes);
  } else {
    buffer_ += bytes;
  }
}

void OutputFile::write_at(std::uint64_t offset, const void* data, std::size_t bytes) {
  flush();
  seek(offset);
  write_all(file_.get(), {static_cast<const char*>(data), bytes}, name_);
  seek(flushed_bytes_);
}

void OutputFile::read_at(std::uint64_t offset, std::span<std::byte> bytes) {
  flush();
  read_all_at(file_.get(), offset, bytes, name_);
}

void OutputFile::rewind(std::uint64_t size) {
  flush();
  seek(size);
  flushed_bytes_ = writeback_bytes_ = size;
  rewound_ = true;
}

void OutputFile::seek(std::uint64_t offset) {
  if (::lseek(file_.get(), static_cast<off_t>(offset), SEEK_SET) < 0) throw io_error(name_, "seek");
}

void OutputFile::flush() {
  send(buffer_);
  buffer_.clear();
}

void OutputFile::send(std::string_view bytes) {
  if (target_.empty() && !bytes.empty()) guard()(false);
  write_all(file_.get(), is_terminal_ ? std::string_view{escape_controls(bytes)} : bytes,
            stream_ ? temporary_folder() : name_);
  flushed_bytes_ += bytes.size();
  // Start writing to disk in the background, so that sync() has little left to wait for.
  if (!target_.empty() && flushed_bytes_ - writeback_bytes_ >= kWritebackBytes) {
    ::sync_file_range(file_.get(), static_cast<off_t>(writeback_bytes_), 0, SYNC_FILE_RANGE_WRITE);
    writeback_bytes_ = flushed_bytes_;
  }
}

void OutputFile::sync() {
  flush();
  if (rewound_ && ::ftruncate(file_.get(), static_cast<off_t>(size())) != 0) throw io_error(name_, "write");
  if (!target_.empty() && ::fsync(file_.get()) != 0 && errno != EINVAL) throw io_error(name_, "write");
}

void OutputFile::commit() {
  sync();
  guard()(true);
  if (!target_.empty()) publish();
  if (stream_) {
    ::lseek(file_.get(), 0, SEEK_SET);
    std::string block(kBufferBytes, '\0');
    while (const std::size_t count = read_some(file_.get(), block.data(), block.size(), name_)) {
      write_all(stream_.get(), {block.data(), count}, name_);
    }
  }
  file_ = {};
  stream_ = {};
}

void OutputFile::keep_as(const std::string& path) {
  if (temporary_.empty() ? !link_as(file_, path.c_str())
                         : std::rename(temporary_.c_str(), path.c_str()) != 0) {
    throw io_error(path, "create");
  }
  temporary_ = path;
  is_kept_ = true;
  sync_folder_of(path);
}

void OutputFile::publish() {
  inherit_permissions();  // The old file's permissions may have changed during a long job.
  if (temporary_.empty()) {
    // A link cannot replace a file, so the unnamed file gets a name of its own first.
    temporary_ = claim_name_beside(target_, [this](const char* name) { return link_as(file_, name); });
    if (temporary_.empty()) throw io_error(name_, "create");
  }
  if (std::rename(temporary_.c_str(), target_.c_str()) != 0) throw io_error(name_, "create");
  temporary_.clear();
  sync_folder_of(target_);
}

}  // namespace hrxdb
