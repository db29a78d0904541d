// The text formats' rows of the table in format.cpp, with the binary forms that some of them have.
#pragma once

#include <memory>

#include "formats/format.h"
#include "io/input.h"

namespace hrxdb {

// One reader under two names. It takes JSON Lines, arrays and the responses of embedding APIs.
extern const Format kJsonlFormat, kJsonFormat;
// One reader, which finds the dialect itself unless a format is asked for by name. "text" has spaces.
extern const Format kCsvFormat, kTsvFormat, kPgvectorFormat, kTextFormat;
// A word and its values in each row. word2vec, text or binary, has a header; so has fastText's .vec.
extern const Format kWord2vecFormat, kGloveFormat;

template <typename ReaderType>
std::unique_ptr<Reader> open_as(std::unique_ptr<Input> input, const ReadRequest& request) {
  return std::make_unique<ReaderType>(std::move(input), request);
}

}  // namespace hrxdb
