// Opens inputs and manages their buffer. Decompression and text encodings are in decoders.cpp.
#include "io/input.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <new>
#include <utility>

#include "base/bytes.h"
#include "base/cancellation.h"
#include "base/descriptor.h"
#include "base/errors.h"
#include "base/text.h"

namespace hrxdb {
namespace {

// Small enough to stay in cache between the read and the parse.
constexpr std::size_t kReadBytes = 128 << 10;

class DescriptorSource final : public ByteSource {
 public:
  DescriptorSource(Descriptor file, std::string name) : file_{std::move(file)}, name_{std::move(name)} {}

  std::optional<std::size_t> read(std::span<char> room, Wait wait) override {
    pollfd request{.fd = file_.get(), .events = POLLIN};
    if (wait == Wait::kNo && ::poll(&request, 1, 0) <= 0) return std::nullopt;
    return read_some(file_.get(), room.data(), room.size(), name_);
  }

 private:
  Descriptor file_;
  std::string name_;
};

class PieceSource final : public ByteSource {
 public:
  explicit PieceSource(std::function<std::string_view()> next_piece) : next_piece_{std::move(next_piece)} {}

  std::optional<std::size_t> read(std::span<char> room, Wait /*wait*/) override {
    if (rest_.empty()) rest_ = next_piece_();
    const std::size_t count = rest_.copy(room.data(), room.size());
    rest_.remove_prefix(count);
    return count;
  }

 private:
  std::function<std::string_view()> next_piece_;
  std::string_view rest_;
};

int duplicate(int descriptor) { return ::fcntl(descriptor, F_DUPFD_CLOEXEC, 0); }

}  // namespace

Input::Input(const std::string& path) : name_{path == "-" ? "stdin" : path} {
  Descriptor file{path == "-" ? duplicate(STDIN_FILENO) : ::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  struct stat status{};
  if (!file || ::fstat(file.get(), &status) != 0) throw io_error(name_, "open");
  // A redirected stdin may have been read in part, and files under /proc claim to be empty.
  if (S_ISREG(status.st_mode) && status.st_size > 0 && ::lseek(file.get(), 0, SEEK_CUR) == 0) {
    mapping_ = std::make_shared<MappedFile>(duplicate(file.get()), name_);
  }
  source_ = std::make_unique<DescriptorSource>(std::move(file), name_);
  decompress();
}

Input::Input(std::string name, std::unique_ptr<ByteSource> source)
    : name_{std::move(name)}, source_{std::move(source)} {}

Input Input::from_pieces(std::string name, std::function<std::string_view()> next_piece) {
  return {std::move(name), std::make_unique<PieceSource>(std::move(next_piece))};
}

Input Input::from_bytes(std::string name, std::string_view bytes) {
  const auto copy = std::make_shared<const std::string>(bytes);
  Input input = from_pieces(
      std::move(name), [copy, rest = std::string_view{*copy}]() mutable { return std::exchange(rest, {}); });
  input.decompress();
  return input;
}

Input Input::replay(std::shared_ptr<const MappedFile> kept) {
  Input input = from_pieces(
      kept->path(), [kept, rest = as_chars(kept->bytes())]() mutable { return std::exchange(rest, {}); });
  input.mapping_ = std::move(kept);
  return input;
}

std::string Input::suffix_of(std::string_view path) {
  const std::filesystem::path name{lower_case(path)};
  const std::string last = name.extension();
  return last == ".gz" || last == ".zst" || last == ".zstd" ? name.stem().extension().string() : last;
}

bool Input::fill(Wait wait) {
  if (ended_) return false;
  throw_if_cancelled();
  make_room();
  const auto count = source_->read({buffer_.get() + end_, kReadBytes}, wait);
  end_ += count.value_or(0);
  std::memset(buffer_.get() + end_, 0, kPaddingBytes);
  ended_ = count == 0;
  return count > 0;
}

void Input::make_room() {
  if (begin_ == end_) begin_ = end_ = 0;
  if (capacity_ - end_ >= kReadBytes) return;
  if (begin_ > 0) {
    std::memmove(buffer_.get(), buffer_.get() + begin_, end_ - begin_);
    end_ -= std::exchange(begin_, 0);
  }
  // Keep room for twice the content, so that each byte is moved only a few times.
  if (capacity_ >= 2 * end_ + kReadBytes) return;
  const std::size_t capacity = 2 * (end_ + kReadBytes);
  // Unlike a vector, realloc neither clears nor copies a large block, which halves the peak memory.
  char* const old = buffer_.release();
  auto* const larger = static_cast<char*>(std::realloc(old, capacity + kPaddingBytes));
  buffer_.reset(larger != nullptr ? larger : old);
  if (larger == nullptr) throw std::bad_alloc{};
  capacity_ = capacity;
}

std::string_view Input::peek(std::size_t bytes) {
  while (buffered().size() < bytes && fill()) {
  }
  return buffered().substr(0, bytes);
}

bool Input::starts_with(std::string_view magic) {
  for (std::size_t size = 1; size <= magic.size(); ++size) {
    if (peek(size) != magic.substr(0, size)) return false;
  }
  return true;
}

std::string_view Input::take(std::size_t bytes) {
  const std::string_view taken = peek(bytes);
  consume(taken.size());
  return taken;
}

std::uint64_t Input::skip(std::uint64_t bytes) {
  std::uint64_t done = 0;
  while (done < bytes && !peek(1).empty()) done += take(std::min(bytes - done, buffered().size())).size();
  return done;
}

std::shared_ptr<const MappedFile> Input::map_rest() {
  if (mapping_ && offset_ == 0) return mapping_;
  Descriptor copy = open_temporary_file();
  while (!peek(1).empty()) write_all(copy.get(), take(buffered().size()), temporary_folder());
  return std::make_shared<MappedFile>(copy.release(), name_);
}

}  // namespace hrxdb
