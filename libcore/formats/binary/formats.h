// The binary formats' rows of the table in format.cpp.
#pragma once

#include <string_view>

#include "formats/format.h"
#include "hrxdb/error.h"

namespace hrxdb {

extern const Format kHrxFormat;
extern const Format kPgCopyFormat;
extern const Format kNpyFormat, kNpzFormat;
extern const Format kSafetensorsFormat;
extern const Format kFaissFormat;

// No header.
extern const Format kRawFormat;
// Each row starts with its length.
extern const Format kFvecsFormat, kBvecsFormat, kIvecsFormat;
// A header of rows and dimensions. Only the name gives the type, and that of "bin" does not.
extern const Format kFbinFormat, kF16binFormat, kU8binFormat, kI8binFormat, kIbinFormat, kBinFormat;

// For a reader that was chosen by name and does not find its magic number.
Error not_this_format(Input& input, std::string_view description);
// For input that no format claims.
Error unknown_format(Input& input, const ReadRequest& request);

}  // namespace hrxdb
