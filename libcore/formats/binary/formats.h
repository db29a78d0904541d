// The binary formats' entries for the table in format.cpp.
#pragma once

#include "formats/format.h"

namespace hrxdb {

extern const InputFormat kHrxFormat, kPgCopyFormat, kNpyFormat, kNpzFormat, kSafetensorsFormat, kFaissFormat;

// No header.
extern const InputFormat kRawFormat;
// Each row starts with its length.
extern const InputFormat kFvecsFormat, kBvecsFormat, kIvecsFormat;
// The header has the row count and the dimension. The suffix gives the value type, except that .bin does not.
extern const InputFormat kFbinFormat, kF16binFormat, kU8binFormat, kI8binFormat, kIbinFormat, kBinFormat;

}  // namespace hrxdb
