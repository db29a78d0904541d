// The bytes under every reader: a file, standard input or a pipe, with gzip and zstd undone.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/mapped_file.h"

namespace hrxdb {

// Whether a read may block until more input arrives.
enum class Wait : bool { kNo, kYes };

// What an Input draws on: a descriptor, or a decoder over another Input.
class ByteSource {
 public:
  ByteSource() = default;
  ByteSource(const ByteSource&) = delete;
  ByteSource& operator=(const ByteSource&) = delete;
  virtual ~ByteSource() = default;

  // Fills the start of `room` and returns how much: 0 at the end, or nothing if it would have to wait.
  virtual std::optional<std::size_t> read(std::span<char> room, Wait wait) = 0;
};

// A window that slides over a stream. Views of it last until the next call that may read.
class Input {
 public:
  // This many bytes after buffered() may be read, by parsers that load whole vectors. They are zero.
  static constexpr std::size_t kPaddingBytes = 64;

  // "-" is standard input. Waits for the first bytes, which tell whether the input is compressed.
  explicit Input(const std::string& path);
  Input(std::string name, std::unique_ptr<ByteSource> source);
  // Reads a copy of `bytes` as if they came through a pipe.
  static Input from_bytes(std::string name, std::string_view bytes);
  // The same for what map_rest() has kept of a stream, which is not copied.
  static Input replay(std::shared_ptr<const MappedFile> kept);

  // The path, or "stdin".
  [[nodiscard]] const std::string& name() const { return name_; }
  // The name's suffix in lower case, past any for compression: ".jsonl" for "a.JSONL.gz".
  [[nodiscard]] std::string suffix() const { return suffix_of(name_); }
  static std::string suffix_of(std::string_view path);

  // The whole input, if it is a regular file that needs no decoding; otherwise null.
  [[nodiscard]] const std::shared_ptr<const MappedFile>& mapping() const { return mapping_; }
  // The bytes consumed so far, counted after decoding.
  [[nodiscard]] std::uint64_t offset() const { return offset_; }

  // What has arrived and has not been consumed.
  [[nodiscard]] std::string_view buffered() const { return {buffer_.get() + begin_, end_ - begin_}; }
  // Reads once, and returns whether buffered() grew. If not, ended() tells why.
  bool fill(Wait wait = Wait::kYes);
  // Whether buffered() is all that is left.
  [[nodiscard]] bool ended() const { return ended_; }
  // Waits for the next `bytes`, and returns fewer only at the end. Memory grows only as data arrives.
  std::string_view peek(std::size_t bytes);
  // Asks for each byte only once the ones before have matched: a co-process may send very few.
  bool starts_with(std::string_view magic);
  // Drops the start of buffered(). Views stay valid.
  void consume(std::size_t bytes) {
    begin_ += bytes;
    offset_ += bytes;
  }

  // Each waits, and returns less than `bytes` only at the end.
  std::size_t read(void* destination, std::size_t bytes);
  std::uint64_t skip(std::uint64_t bytes);

  // The rest of the input as a mapped file, for formats that need random access: mapping() if
  // nothing has been consumed, or else a temporary copy.
  std::shared_ptr<const MappedFile> map_rest();

  // Declares that the input is text: drops a byte-order mark, and turns the encoding that it names into
  // UTF-8.
  void decode_text();

 private:
  using Decoder = std::unique_ptr<ByteSource> (*)(Input encoded);
  void decode_with(Decoder decoder);
  void decompress();
  void make_room();

  std::string name_;
  std::unique_ptr<ByteSource> source_;
  std::shared_ptr<const MappedFile> mapping_;
  std::unique_ptr<char, void (*)(void*)> buffer_{nullptr, std::free};
  std::size_t capacity_ = 0;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  std::uint64_t offset_ = 0;
  bool ended_ = false;
};

}  // namespace hrxdb
