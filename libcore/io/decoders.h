// Streams that undo a compression or a text encoding. None waits for more input than it needs.
#pragma once

#include <memory>

#include "io/input.h"

namespace hrxdb {

// Whether the input starts as such a stream does. These consume nothing.
bool starts_as_gzip(Input& input);
bool starts_as_zstd(Input& input);
// The encoding that a byte-order mark names, unless that is UTF-8. Otherwise null.
const char* marked_encoding(Input& input);

// Concatenated members and frames read as one stream. Damage and truncation throw.
std::unique_ptr<ByteSource> decode_gzip(Input encoded);
std::unique_ptr<ByteSource> decode_zstd(Input encoded);
// From the marked_encoding() to UTF-8.
std::unique_ptr<ByteSource> decode_marked_text(Input encoded);

}  // namespace hrxdb
