// The parts of Input that decode a stream: gzip, zstd, and UTF-16 or UTF-32 text. Concatenated gzip members
// and zstd frames are read as one stream. No decoder waits for more input than it needs.

#define ZLIB_CONST
#include <iconv.h>
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <array>
#include <new>

#include "base/errors.h"
#include "io/input.h"

namespace hrxdb {
namespace {

using namespace std::string_view_literals;

// The read loop that all decoders share. It throws if the data is damaged or ends within a frame.
class StreamDecoder : public ByteSource {
 public:
  StreamDecoder(Input encoded, const char* encoding) : encoded_{std::move(encoded)}, encoding_{encoding} {}

  std::optional<std::size_t> read(std::span<char> room, Wait wait) final {
    while (true) {
      const DecodeStep step = decode(encoded_.buffered(), room);
      encoded_.consume(step.consumed);
      if (step.produced > 0) return step.produced;
      if (step.consumed > 0 || encoded_.fill(wait)) continue;
      if (!encoded_.ended()) return std::nullopt;
      if (unfinished_ || !encoded_.buffered().empty()) throw failure("it ends too early");
      return 0;
    }
  }

 protected:
  struct DecodeStep {
    std::size_t consumed = 0;
    std::size_t produced = 0;
  };
  virtual DecodeStep decode(std::string_view encoded, std::span<char> room) = 0;

  [[nodiscard]] Error failure(const char* reason) const {
    return file_error(encoded_.name(), "cannot decode {} data at byte {}: {}", encoding_, encoded_.offset(),
                      reason);
  }

  bool unfinished_ = false;  // Whether decoding has stopped in the middle of a frame.

 private:
  Input encoded_;
  const char* encoding_;
};

class GzipDecoder final : public StreamDecoder {
 public:
  explicit GzipDecoder(Input encoded) : StreamDecoder{std::move(encoded), "gzip"} {
    constexpr int kGzipWrapper = 16;
    if (inflateInit2(&stream_, MAX_WBITS + kGzipWrapper) != Z_OK) throw std::bad_alloc{};
  }
  ~GzipDecoder() override { inflateEnd(&stream_); }

  DecodeStep decode(std::string_view encoded, std::span<char> room) override {
    if (!unfinished_ && encoded.starts_with('\0')) return {.consumed = 1};  // Padding, as tar leaves it.
    constexpr std::size_t kMaxStepBytes = 1 << 30;                          // zlib counts in 32 bits.
    const auto available = static_cast<uInt>(std::min(encoded.size(), kMaxStepBytes));
    const auto space = static_cast<uInt>(std::min(room.size(), kMaxStepBytes));
    stream_.next_in = reinterpret_cast<const Bytef*>(encoded.data());
    stream_.avail_in = available;
    stream_.next_out = reinterpret_cast<Bytef*>(room.data());
    stream_.avail_out = space;
    const int status = inflate(&stream_, Z_NO_FLUSH);
    if (status == Z_BUF_ERROR) return {};
    if (status != Z_OK && status != Z_STREAM_END) {
      throw failure(stream_.msg != nullptr ? stream_.msg : zError(status));
    }
    unfinished_ = status == Z_OK;
    if (status == Z_STREAM_END) inflateReset(&stream_);
    return {available - stream_.avail_in, space - stream_.avail_out};
  }

 private:
  z_stream stream_{};
};

class ZstdDecoder final : public StreamDecoder {
 public:
  explicit ZstdDecoder(Input encoded) : StreamDecoder{std::move(encoded), "zstd"} {
    if (!context_) throw std::bad_alloc{};
  }

 private:
  DecodeStep decode(std::string_view encoded, std::span<char> room) override {
    if (encoded.empty() && !unfinished_) return {};
    ZSTD_inBuffer in{encoded.data(), encoded.size(), 0};
    ZSTD_outBuffer out{room.data(), room.size(), 0};
    const std::size_t status = ZSTD_decompressStream(context_.get(), &out, &in);
    if (ZSTD_isError(status) != 0) throw failure(ZSTD_getErrorName(status));
    unfinished_ = status != 0;
    return {in.pos, out.pos};
  }

  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
};

class TextDecoder final : public StreamDecoder {
 public:
  TextDecoder(Input encoded, const char* encoding)
      : StreamDecoder{std::move(encoded), encoding}, converter_{::iconv_open("UTF-8", encoding)} {
    if (reinterpret_cast<std::intptr_t>(converter_) == -1) {
      throw failure("the system's iconv lacks that encoding");
    }
  }
  ~TextDecoder() override { ::iconv_close(converter_); }

 private:
  DecodeStep decode(std::string_view encoded, std::span<char> room) override {
    if (encoded.empty()) return {};
    char* from = const_cast<char*>(encoded.data());
    char* to = room.data();
    std::size_t left = encoded.size();
    std::size_t space = room.size();
    const bool is_invalid = ::iconv(converter_, &from, &left, &to, &space) == SIZE_MAX && errno == EILSEQ;
    if (is_invalid && left == encoded.size()) throw failure("it is not a valid character");
    return {encoded.size() - left, room.size() - space};
  }

  iconv_t converter_;
};

bool starts_as_gzip(Input& input) {
  if (!input.starts_with("\x1F\x8B\x08")) return false;
  if (input.name().ends_with(".gz")) return true;
  // Three bytes prove little: every .fbin file of 559,903 rows starts with them. So try to inflate the data.
  constexpr std::size_t kTrialBytes = 4096;
  std::array<char, kTrialBytes> room{};
  try {
    GzipDecoder{Input{input.name(), nullptr}}.decode(input.buffered(), room);
    return true;
  } catch (const Error&) {
    return false;
  }
}

template <typename Decoder, typename... Arguments>
Input decoded(Input encoded, Arguments... arguments) {
  std::string name = encoded.name();
  return {std::move(name), std::make_unique<Decoder>(std::move(encoded), arguments...)};
}

}  // namespace

void Input::decode_gzip() { *this = decoded<GzipDecoder>(std::move(*this)); }

void Input::decompress() {
  constexpr std::string_view kSkippableFrame = "\x50\x2A\x4D\x18\x04\0\0\0"sv;  // pzstd starts with one.
  if (starts_as_gzip(*this)) {
    decode_gzip();
  } else if (starts_with("\x28\xB5\x2F\xFD") || starts_with(kSkippableFrame)) {
    *this = decoded<ZstdDecoder>(std::move(*this));
  }
}

void Input::decode_text() {
  if (offset_ > 0) return;
  // UTF-32 is tested first, because its little-endian byte-order mark starts with that of UTF-16.
  if (starts_with("\xFF\xFE\0\0"sv) || starts_with("\0\0\xFE\xFF"sv)) {
    *this = decoded<TextDecoder>(std::move(*this), "UTF-32");
  } else if (starts_with("\xFF\xFE") || starts_with("\xFE\xFF")) {
    *this = decoded<TextDecoder>(std::move(*this), "UTF-16");
  }
  if (starts_with("\xEF\xBB\xBF")) consume(3);
}

}  // namespace hrxdb
