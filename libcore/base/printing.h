// Formats numbers and strings for JSON, TSV and error messages.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "hrxdb/types.h"

namespace hrxdb {

// As in "10,000".
std::string with_commas(std::uint64_t number);

void append_integer(std::string& out, std::uint64_t value);

// The shortest decimal that reads back as `value`, with no exponent and no ".0". To stay valid JSON,
// infinity is 1e999 and NaN is null.
void append_decimal(std::string& out, float value);

// Appends a quoted JSON string. Each byte that is not part of valid UTF-8 becomes U+FFFD.
void append_json_string(std::string& out, std::string_view text);

// The text with U+FFFD for each byte that is not part of valid UTF-8. Returns nothing if there is no such
// byte.
std::optional<std::string> mended_utf8(std::string_view text);

// Tab, line endings and backslash are escaped with a backslash; all other bytes pass unchanged.
void append_tsv_cell(std::string& out, std::string_view text);

// Appends a column's value. A null prints nothing and a string is not quoted. A float always has a point or
// an exponent, so that it reads back as a float.
void append_value(std::string& out, const Value& value);
// A string from a column of the type kJson is not quoted.
void append_json_value(std::string& out, const Value& value, ColumnType type = ColumnType::kString);

// Quotes the first 40 bytes of `text` for an error message, escaped so that they fit on one line.
std::string excerpt(std::string_view text);

}  // namespace hrxdb
