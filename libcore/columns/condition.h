// Parses the condition of the `where` option into a tree. The grammar is:
//
//   condition = term { "or" term }
//   term      = factor { "and" factor }
//   factor    = "not" factor | "(" condition ")" | column [ test ]
//             | literal comparison column | literal [ "not" ] "in" column
//   test      = comparison literal
//             | "is" [ "not" ] "null"
//             | [ "not" ] "in" "(" [ literal { "," literal } ] ")"
//             | [ "not" ] "between" literal "and" literal
//             | [ "not" ] "like" string [ "escape" string ]
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "hrxdb/error.h"
#include "kernels/cpu/predicate.h"

namespace hrxdb {

struct Literal {
  std::variant<bool, kernels::Number, std::string> value;
  std::size_t offset = 0;  // Where it starts in the condition's text.
};

struct Condition {
  enum class Kind : std::uint8_t { kOr, kAnd, kCompare, kIn, kIsNull, kLike, kContains };

  Kind kind = Kind::kOr;
  bool negated = false;
  std::vector<Condition> operands;  // For kOr and kAnd. The other kinds test a column.
  std::string column;
  std::size_t offset = 0;  // Where the column's name starts in the condition's text.
  kernels::Comparison comparison = kernels::Comparison::kEqual;
  std::vector<Literal> literals;  // A sorted list for kIn, none for kIsNull, and otherwise one.
  std::vector<int> pattern;       // For kLike: bytes, kAnyText and kAnyCharacter.

  static constexpr int kAnyText = -1;
  static constexpr int kAnyCharacter = -2;
};

// Throws a usage error that points at a syntax error. Column names are not checked here.
Condition parse_condition(std::string_view text);

// Makes an error that points into the condition: "`where`: at character 9, `2020`: PROBLEM".
Error condition_error(std::string_view text, std::size_t offset, const std::string& problem,
                      std::string hint = {}, ErrorKind kind = ErrorKind::kUsage);

}  // namespace hrxdb
