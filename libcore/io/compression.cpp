// Makes frames with zlib and zstd.
#include "io/compression.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <new>

#include "base/text.h"

namespace hrxdb {
namespace {

void append_gzip(std::string& out, std::string_view text) {
  constexpr int kGzipWrapper = 16;
  constexpr int kLevel = 4;  // Twice as quick as the default, for a few percent more bytes.
  z_stream stream{};
  if (deflateInit2(&stream, kLevel, Z_DEFLATED, MAX_WBITS + kGzipWrapper, MAX_MEM_LEVEL,
                   Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::bad_alloc{};
  }
  const std::size_t start = out.size();
  out.resize(start + deflateBound(&stream, text.size()));
  stream.next_in = reinterpret_cast<const Bytef*>(text.data());
  stream.avail_in = static_cast<uInt>(text.size());
  stream.next_out = reinterpret_cast<Bytef*>(&out[start]);
  stream.avail_out = static_cast<uInt>(out.size() - start);
  deflate(&stream, Z_FINISH);
  out.resize(start + stream.total_out);
  deflateEnd(&stream);
}

}  // namespace

Compression compression_of(std::string_view path) {
  const std::string name = lower_case(path);
  if (name.ends_with(".gz")) return Compression::kGzip;
  return name.ends_with(".zst") || name.ends_with(".zstd") ? Compression::kZstd : Compression::kNone;
}

void compress(Compression compression, std::string& text) {
  if (compression == Compression::kNone) return;
  std::string frame;
  if (compression == Compression::kGzip) {
    constexpr std::size_t kMaxMemberBytes = 1 << 30;  // zlib counts in 32 bits.
    for (std::size_t at = 0; at < std::max<std::size_t>(text.size(), 1); at += kMaxMemberBytes) {
      append_gzip(frame, std::string_view{text}.substr(at, kMaxMemberBytes));
    }
  } else {
    frame.resize(ZSTD_compressBound(text.size()));
    const std::size_t size =
        ZSTD_compress(frame.data(), frame.size(), text.data(), text.size(), ZSTD_CLEVEL_DEFAULT);
    if (ZSTD_isError(size) != 0) throw std::bad_alloc{};
    frame.resize(size);
  }
  text = std::move(frame);
}

}  // namespace hrxdb
