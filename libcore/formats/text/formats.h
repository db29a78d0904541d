// The text formats' entries for the table in format.cpp.
#pragma once

#include "formats/format.h"

namespace hrxdb {

// Two names for one reader, which takes JSON Lines, arrays and the responses of embedding APIs.
extern const InputFormat kJsonlFormat, kJsonFormat;
// One reader, which detects the delimiter unless the user names a format. "text" is separated by spaces.
extern const InputFormat kCsvFormat, kTsvFormat, kPgvectorFormat, kTextFormat;
// Each row is a word and its values. word2vec (text or binary) has a header line, and GloVe has none.
extern const InputFormat kWord2vecFormat, kGloveFormat;

}  // namespace hrxdb
