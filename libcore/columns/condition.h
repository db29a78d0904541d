// The language of `where`, parsed.
//
//   condition = term { "or" term }
//   term      = factor { "and" factor }
//   factor    = "not" factor | "(" condition ")" | literal comparison column | column [ test ]
//   test      = comparison literal
//             | "is" [ "not" ] "null"
//             | [ "not" ] "in" "(" [ literal { "," literal } ] ")"
//             | [ "not" ] "between" literal "and" literal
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
  std::size_t offset = 0;  // In the text.
};

struct Condition {
  enum class Kind : std::uint8_t { kOr, kAnd, kCompare, kIn, kIsNull };

  Kind kind = Kind::kOr;
  bool negated = false;
  std::vector<Condition> operands;  // Of kOr and kAnd. The other kinds test a column.
  std::string column;
  std::size_t offset = 0;  // Of the column's name in the text.
  kernels::Comparison comparison = kernels::Comparison::kEqual;
  std::vector<Literal> literals;  // One to compare with, or those of kIn, in ascending order.
};

// Throws a usage error that points at the place. It does not know which columns there are.
Condition parse_condition(std::string_view text);

// "`where`: at character 9, `2020`: PROBLEM".
Error condition_error(std::string_view text, std::size_t offset, const std::string& problem,
                      std::string hint = {}, ErrorKind kind = ErrorKind::kUsage);

}  // namespace hrxdb
