// Compresses text output. Each piece becomes a frame of its own, so threads can share the work, and a job can
// resume after any piece. Readers take concatenated frames as one stream.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace hrxdb {

enum class Compression : std::uint8_t { kNone, kGzip, kZstd };

// The compression that the path's last suffix names.
Compression compression_of(std::string_view path);

// Replaces the text by one frame that holds it.
void compress(Compression compression, std::string& text);

}  // namespace hrxdb
