// How numbers and users' text appear in output.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "hrxdb/types.h"

namespace hrxdb {

void append_integer(std::string& out, std::uint64_t value);

// The shortest decimal that reads back as `value`, with no exponent and no ".0". To stay valid JSON,
// infinity is 1e999 and NaN is null.
void append_decimal(std::string& out, float value);

bool is_utf8(std::string_view text);

// In quotes. Each byte that is not part of valid UTF-8 becomes U+FFFD.
void append_json_string(std::string& out, std::string_view text);

// Tab, line endings and backslash are escaped with a backslash; all other bytes pass unchanged.
void append_tsv_cell(std::string& out, std::string_view text);

// A column's value as text: nothing for null, and a string as it is. A float always has a point or an
// exponent, so that it reads back as one.
void append_value(std::string& out, const Value& value);
void append_json_value(std::string& out, const Value& value);

// For messages: the start of `text` as a JSON string, so that it is short and on one line.
std::string excerpt(std::string_view text);

}  // namespace hrxdb
