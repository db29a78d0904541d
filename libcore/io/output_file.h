// Buffered output to a file that appears whole or not at all.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/descriptor.h"

namespace hrxdb {

// A regular file is written as a temporary file in the same folder, and commit() renames it. Where the file
// system allows, the temporary file has no name, so even a killed process leaves nothing behind. Standard
// output ("-"), /dev/stdout, devices and named pipes are written directly.
class OutputFile {
 public:
  enum class Content : std::uint8_t {
    kText,
    kBinary,   // Refused on a terminal.
    kPatched,  // Binary, and allows write_at() and read_at(). For a pipe, it is staged in a temporary file.
    kScratch,  // Like kPatched, but a file in the temporary folder that is never committed.
  };

  // A file that an earlier run saved with keep_as(), and that this run continues.
  struct UnfinishedFile {
    std::string path;
    Descriptor file;
    std::uint64_t bytes = 0;  // The file is truncated to this size.
  };

  // The file that `path` would replace, after following symbolic links. Nothing if it is written directly.
  static std::optional<std::string> target_of(const std::string& path);

  // Throws if `path` is a file that is not empty. Call it when there is nothing to write, which usually means
  // that an earlier program in a pipeline failed. The message starts with `cause`.
  static void refuse_to_empty(const std::string& path, std::string_view cause);

  OutputFile(const std::string& path, Content content);
  OutputFile(const std::string& path, UnfinishedFile kept);
  ~OutputFile();

  // The path, or "stdout".
  [[nodiscard]] const std::string& name() const { return name_; }
  // The bytes written so far.
  [[nodiscard]] std::uint64_t size() const { return flushed_bytes_ + buffer_.size(); }

  void write(std::string_view bytes);
  void write(const void* data, std::size_t bytes) { write({static_cast<const char*>(data), bytes}); }
  // Overwrites bytes that were written before, such as a header. Needs Content::kPatched.
  void write_at(std::uint64_t offset, const void* data, std::size_t bytes);
  // Reads back bytes that were written before. Needs Content::kPatched.
  void read_at(std::uint64_t offset, std::span<std::byte> bytes);
  // Moves the write position back. The old bytes after it can be read until they are overwritten, but are not
  // part of the finished file. Needs Content::kPatched.
  void rewind(std::uint64_t size);

  // Passes the buffered bytes to the operating system.
  void flush();
  // Flushes to disk, the step of commit() that can run out of space. Call it on each of several files
  // before committing any.
  void sync();
  // Makes the file appear. Nothing may be written afterwards.
  void commit();

  // Lets only the owner read the file. By default it gets the mode and group of the file that it replaces.
  void make_private();

  // Where the unfinished file can be read, after flush().
  [[nodiscard]] std::string unpublished_path() const;

  // Sets a process-wide function that runs before any output becomes visible, and may throw to prevent that.
  // `is_last` is true for a commit. The tools use it to check that their inputs have not changed.
  static void set_guard(std::function<void(bool is_last)> function);

  // Names the unfinished file `path`, which must be unused and in the target's folder, so that the file
  // survives if it is never committed. This and descriptor() may be called while another thread writes.
  void keep_as(const std::string& path);
  // The file that flush() writes to, or -1 after commit().
  [[nodiscard]] int descriptor() const { return file_.get(); }

 private:
  void create_beside_target();
  void inherit_permissions();
  void publish();
  void seek(std::uint64_t offset);
  void send(std::string_view bytes);

  std::string name_;
  std::string target_;     // The path to replace. Empty if the output is written directly.
  std::string temporary_;  // The unfinished file's name, once it has one.
  bool is_kept_ = false;
  bool is_private_ = false;
  bool is_terminal_ = false;
  Descriptor file_;
  Descriptor stream_;  // If file_ only stages the output, the pipe or device that commit() copies it to.
  std::string buffer_;
  std::uint64_t flushed_bytes_ = 0;
  std::uint64_t writeback_bytes_ = 0;
  bool rewound_ = false;
};

}  // namespace hrxdb
