// The buffered byte stream that every reader reads from: a file, standard input or a pipe. It decompresses
// gzip and zstd automatically.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/mapped_file.h"

namespace hrxdb {

// Whether a read may block until more input arrives.
enum class Wait : bool { kNo, kYes };

// Where an Input gets its bytes, such as a file descriptor or a decompressor.
class ByteSource {
 public:
  virtual ~ByteSource() = default;

  // Reads into `room` and returns the count, which is 0 at the end. With Wait::kNo, it returns nothing if no
  // bytes have arrived.
  virtual std::optional<std::size_t> read(std::span<char> room, Wait wait) = 0;
};

// The views that an Input returns are valid until the next call that may read.
class Input {
 public:
  // buffered() is followed by this many zero bytes, so that SIMD parsers may read past its end.
  static constexpr std::size_t kPaddingBytes = 64;

  // "-" is standard input. Waits for the first bytes, which tell whether the input is compressed.
  explicit Input(const std::string& path);
  Input(std::string name, std::unique_ptr<ByteSource> source);
  // Reads a copy of `bytes` as if they came through a pipe.
  static Input from_bytes(std::string name, std::string_view bytes);
  // Reads again a stream that map_rest() has saved.
  static Input replay(std::shared_ptr<const MappedFile> kept);
  // Reads the pieces that next_piece() returns, until one is empty. Each must be valid until the next call.
  static Input from_pieces(std::string name, std::function<std::string_view()> next_piece);

  // The path, or "stdin".
  [[nodiscard]] const std::string& name() const { return name_; }
  // The name's suffix in lower case, ignoring that of a compression: ".jsonl" for "a.JSONL.gz".
  [[nodiscard]] std::string suffix() const { return suffix_of(name_); }
  static std::string suffix_of(std::string_view path);

  // The whole input, if it is a regular file that needs no decoding; otherwise null.
  [[nodiscard]] const std::shared_ptr<const MappedFile>& mapping() const { return mapping_; }
  // The bytes consumed so far, counted after decoding.
  [[nodiscard]] std::uint64_t offset() const { return offset_; }

  // What has arrived and has not been consumed.
  [[nodiscard]] std::string_view buffered() const { return {buffer_.get() + begin_, end_ - begin_}; }
  // Reads once, and returns whether buffered() grew. If not, the input has ended() or has nothing ready.
  bool fill(Wait wait = Wait::kYes);
  // Whether buffered() is all that is left.
  [[nodiscard]] bool ended() const { return ended_; }
  // Waits for the next `bytes`, and returns fewer only at the end. Memory grows only as data arrives.
  std::string_view peek(std::size_t bytes);
  // Whether the next bytes are `magic`. It stops at the first mismatch instead of waiting for all of them,
  // because a client may send a very short query and then wait for the answer.
  bool starts_with(std::string_view magic);
  // Drops the start of buffered(). Views stay valid.
  void consume(std::size_t bytes) {
    begin_ += bytes;
    offset_ += bytes;
  }

  // Like peek(), but also consumes the bytes.
  std::string_view take(std::size_t bytes);
  // Discards bytes and returns their count, which is less than `bytes` only at the end.
  std::uint64_t skip(std::uint64_t bytes);

  // Returns the rest of the input as a mapped file, for formats that need random access. That is mapping() if
  // there is one and nothing has been consumed, and otherwise a temporary copy.
  std::shared_ptr<const MappedFile> map_rest();

  // Call this before reading text. It drops a byte-order mark, and converts UTF-16 and UTF-32 to UTF-8.
  void decode_text();
  // Treats the rest of the input as gzip data, without detection.
  void decode_gzip();

 private:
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
