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

// A regular file is written beside its final name, and replaces what was there only in commit().
// Until then it has no name where the file system allows that, so even a killed process leaves nothing.
// Standard output ("-"), /dev/stdout, devices and named pipes are written in place.
class OutputFile {
 public:
  enum class Content : std::uint8_t {
    kText,
    kBinary,   // Refused on a terminal.
    kPatched,  // Binary, with write_at() and read_at(). Output in place waits in a temporary file.
    kScratch,  // The same, but never committed. It is made in the temporary folder, whatever the path.
  };

  // What keep_as() left of an unfinished file.
  struct Kept {
    std::string path;
    Descriptor file;
    std::uint64_t bytes = 0;  // Any more are cut off.
  };

  // The file that `path` would replace, past any symbolic links. Nothing if it would be written in place.
  static std::optional<std::string> target_of(const std::string& path);

  // For a run that has nothing to write, which is most often because the program before it in a pipe has
  // failed. Throws if `path` is a file that has content. `cause` opens the message.
  static void refuse_to_empty(const std::string& path, std::string_view cause);

  OutputFile(const std::string& path, Content content);
  OutputFile(const std::string& path, Kept kept);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  // The path, or "stdout".
  [[nodiscard]] const std::string& name() const { return name_; }
  // The bytes written so far.
  [[nodiscard]] std::uint64_t size() const { return flushed_bytes_ + buffer_.size(); }

  void write(std::string_view bytes);
  void write(const void* data, std::size_t bytes) { write({static_cast<const char*>(data), bytes}); }
  // Overwrites bytes that were written before, such as a header. Needs Content::kPatched.
  void write_at(std::uint64_t offset, const void* data, std::size_t bytes);
  // Reads them back. Needs Content::kPatched.
  void read_at(std::uint64_t offset, std::span<std::byte> bytes);
  // Goes on writing from an earlier place. What lies beyond can still be read until it is overwritten, and
  // is not part of the finished file. Needs Content::kPatched.
  void rewind(std::uint64_t size);

  // Hands what is buffered to whoever is reading.
  void flush();
  // Flushes to disk, the step of commit() that can run out of space. Call it on each of several files
  // before committing any.
  void sync();
  // Makes the file appear. Nothing may be written afterwards.
  void commit();

  // Lets only its owner read the file. Otherwise it takes the mode and group of the file that it replaces.
  void make_private();

  // Where the unfinished file can be read, after flush().
  [[nodiscard]] std::string unpublished_path() const;

  // For the whole process: `function` is called before any output can be seen, and may throw to stop that.
  // `is_last` is set for a commit. A tool uses it to notice inputs that have changed.
  static void set_guard(std::function<void(bool is_last)> function);

  // These two may run beside a thread that writes.

  // Gives the unfinished file a free name beside its target, which it keeps if it is never committed.
  void keep_as(const std::string& path);
  // Of what has been flushed; -1 after commit().
  [[nodiscard]] int descriptor() const { return file_.get(); }

 private:
  void create_beside_target();
  void inherit_permissions();
  void publish();
  void seek(std::uint64_t offset);
  void send(std::string_view bytes);

  std::string name_;
  std::string target_;     // The path to replace; empty for output in place.
  std::string temporary_;  // The unfinished file's name, once it has one.
  bool is_kept_ = false;
  bool is_private_ = false;
  bool is_terminal_ = false;
  Descriptor file_;
  Descriptor stream_;  // Where commit() copies file_, if that is only a staging area.
  std::string buffer_;
  std::uint64_t flushed_bytes_ = 0;
  std::uint64_t writeback_bytes_ = 0;
  bool rewound_ = false;
};

}  // namespace hrxdb
