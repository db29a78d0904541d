#include "io/decoders.h"

#define ZLIB_CONST
#include <fmt/core.h>
#include <iconv.h>
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <array>
#include <new>

#include "base/errors.h"

namespace hrxdb {
namespace {

using namespace std::string_view_literals;

// The loop that all decoders share.
class Decoder : public ByteSource {
 public:
  Decoder(Input encoded, const char* encoding) : encoded_{std::move(encoded)}, encoding_{encoding} {}

  std::optional<std::size_t> read(std::span<char> room, Wait wait) final {
    while (true) {
      const Step step = decode(encoded_.buffered(), room);
      encoded_.consume(step.consumed);
      if (step.produced > 0) return step.produced;
      if (step.consumed > 0 || encoded_.fill(wait)) continue;
      if (!encoded_.ended()) return std::nullopt;
      if (unfinished_ || !encoded_.buffered().empty()) throw failure("it ends too early");
      return 0;
    }
  }

 protected:
  struct Step {
    std::size_t consumed = 0;
    std::size_t produced = 0;
  };
  virtual Step decode(std::string_view encoded, std::span<char> room) = 0;

  void set_unfinished(bool unfinished) { unfinished_ = unfinished; }
  [[nodiscard]] bool unfinished() const { return unfinished_; }
  [[nodiscard]] Error failure(const char* reason) const {
    return data_error(fmt::format("{}: cannot decode {} data at byte {}: {}", encoded_.name(), encoding_,
                                  encoded_.offset(), reason));
  }

 private:
  Input encoded_;
  const char* encoding_;
  bool unfinished_ = false;
};

class GzipDecoder final : public Decoder {
 public:
  explicit GzipDecoder(Input encoded) : Decoder{std::move(encoded), "gzip"} {
    constexpr int kGzipWrapper = 16;
    if (inflateInit2(&stream_, MAX_WBITS + kGzipWrapper) != Z_OK) throw std::bad_alloc{};
  }
  ~GzipDecoder() override { inflateEnd(&stream_); }

  Step decode(std::string_view encoded, std::span<char> room) override {
    if (!unfinished() && encoded.starts_with('\0')) return {.consumed = 1};  // Padding, as tar leaves it.
    constexpr std::size_t kMaxStepBytes = 1 << 30;                           // zlib counts in 32 bits.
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
    set_unfinished(status == Z_OK);
    if (status == Z_STREAM_END) inflateReset(&stream_);
    return {available - stream_.avail_in, space - stream_.avail_out};
  }

 private:
  z_stream stream_{};
};

class ZstdDecoder final : public Decoder {
 public:
  explicit ZstdDecoder(Input encoded) : Decoder{std::move(encoded), "zstd"} {
    if (!context_) throw std::bad_alloc{};
  }

 private:
  Step decode(std::string_view encoded, std::span<char> room) override {
    if (encoded.empty() && !unfinished()) return {};
    ZSTD_inBuffer in{encoded.data(), encoded.size(), 0};
    ZSTD_outBuffer out{room.data(), room.size(), 0};
    const std::size_t status = ZSTD_decompressStream(context_.get(), &out, &in);
    if (ZSTD_isError(status) != 0) throw failure(ZSTD_getErrorName(status));
    set_unfinished(status != 0);
    return {in.pos, out.pos};
  }

  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
};

class TextDecoder final : public Decoder {
 public:
  TextDecoder(Input encoded, const char* encoding)
      : Decoder{std::move(encoded), encoding}, converter_{::iconv_open("UTF-8", encoding)} {
    if (reinterpret_cast<std::intptr_t>(converter_) == -1)
      throw failure("the system's iconv lacks that encoding");
  }
  ~TextDecoder() override { ::iconv_close(converter_); }

 private:
  Step decode(std::string_view encoded, std::span<char> room) override {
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

}  // namespace

bool starts_as_gzip(Input& input) {
  if (!input.starts_with("\x1F\x8B\x08")) return false;
  if (input.name().ends_with(".gz")) return true;
  // Three bytes prove little: so starts any .fbin file of 559,903 rows. See whether it inflates.
  constexpr std::size_t kTrialBytes = 4096;
  std::array<char, kTrialBytes> room{};
  try {
    GzipDecoder{Input{input.name(), nullptr}}.decode(input.buffered(), room);
    return true;
  } catch (const Error&) {
    return false;
  }
}

bool starts_as_zstd(Input& input) {
  // pzstd opens with a skippable frame.
  return input.starts_with("\x28\xB5\x2F\xFD") || input.starts_with("\x50\x2A\x4D\x18\x04\0\0\0"sv);
}

const char* marked_encoding(Input& input) {
  // The mark of little-endian UTF-32 starts with that of UTF-16.
  if (input.starts_with("\xFF\xFE\0\0"sv) || input.starts_with("\0\0\xFE\xFF"sv)) return "UTF-32";
  return input.starts_with("\xFF\xFE") || input.starts_with("\xFE\xFF") ? "UTF-16" : nullptr;
}

std::unique_ptr<ByteSource> decode_gzip(Input encoded) {
  return std::make_unique<GzipDecoder>(std::move(encoded));
}

std::unique_ptr<ByteSource> decode_zstd(Input encoded) {
  return std::make_unique<ZstdDecoder>(std::move(encoded));
}

std::unique_ptr<ByteSource> decode_marked_text(Input encoded) {
  const char* encoding = marked_encoding(encoded);
  return std::make_unique<TextDecoder>(std::move(encoded), encoding);
}

}  // namespace hrxdb
