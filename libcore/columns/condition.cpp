// A lexer and a recursive-descent parser for the `where` language.
#include "columns/condition.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>
#include <utility>

#include "base/text.h"

namespace hrxdb {
namespace {

using kernels::Comparison;
using Kind = Condition::Kind;

constexpr unsigned kMaxDepth = 100;
constexpr std::string_view kKeywords = "and or not in is null between true false";
constexpr const char* kQuotesHint = "quotes make a string; a column with an odd name goes in `backquotes`";

struct Operator {
  std::string_view spelling;
  Comparison comparison;
  Comparison mirrored;  // With its operands swapped.
};

constexpr auto kOperators = std::to_array<Operator>({
    {"=", Comparison::kEqual, Comparison::kEqual},
    {"==", Comparison::kEqual, Comparison::kEqual},
    {"!=", Comparison::kNotEqual, Comparison::kNotEqual},
    {"<>", Comparison::kNotEqual, Comparison::kNotEqual},
    {"<", Comparison::kLess, Comparison::kGreater},
    {"<=", Comparison::kLessOrEqual, Comparison::kGreaterOrEqual},
    {">", Comparison::kGreater, Comparison::kLess},
    {">=", Comparison::kGreaterOrEqual, Comparison::kLessOrEqual},
});

bool continues_character(char c) { return (c & 0xC0) == 0x80; }
bool is_letter(char c) {
  return (lower_case(c) >= 'a' && lower_case(c) <= 'z') || c == '_' || (c & 0x80) != 0;
}

struct Token {
  enum class Lexeme : std::uint8_t { kEnd, kSymbol, kKeyword, kName, kNumber, kString };

  Lexeme kind = Lexeme::kEnd;
  std::string text;  // Without its quotes; a keyword in lower case.
  std::size_t offset = 0;
};

class Lexer {
 public:
  explicit Lexer(std::string_view text) : text_{text} {}

  Token next() {
    take_while(is_blank);
    const std::size_t start = at_;
    if (at_ == text_.size()) return {.offset = start};
    const char first = text_[at_++];
    if (first == '"' || first == '\'') return {Token::Lexeme::kString, quoted(start), start};
    if (first == '`') return {Token::Lexeme::kName, quoted(start), start};

    Token::Lexeme kind = Token::Lexeme::kSymbol;
    if (is_letter(first)) {
      kind = Token::Lexeme::kName;
      take_while([](char c) { return is_letter(c) || is_digit(c) || c == '.'; });
    } else if (is_digit(first) || first == '.' || first == '-' || first == '+') {
      kind = Token::Lexeme::kNumber;  // Take adjoining characters too, so that 2020-01-31 is one bad number.
      take_while([](char c) { return is_letter(c) || is_digit(c) || c == '.' || c == '-' || c == '+'; });
    } else if (is_operator(first)) {
      take_while(is_operator);
    }
    const std::string_view word = text_.substr(start, at_ - start);
    if (has_word(kKeywords, word)) return {Token::Lexeme::kKeyword, lower_case(word), start};
    return {kind, std::string{word}, start};
  }

 private:
  static bool is_operator(char c) { return std::string_view{"<>=!&|"}.find(c) != std::string_view::npos; }

  void take_while(bool (*test)(char)) {
    while (at_ < text_.size() && test(text_[at_])) ++at_;
  }

  // Reads a quoted string or name. As in SQL, a doubled quote stands for one quote.
  std::string quoted(std::size_t start) {
    const char quote = text_[start];
    std::string content;
    while (at_ < text_.size()) {
      const char c = text_[at_++];
      if (c == quote && !text_.substr(at_).starts_with(quote)) return content;
      if (c == quote) ++at_;
      content += c;
    }
    throw condition_error(text_, start, "this quote is never closed");
  }

  std::string_view text_;
  std::size_t at_ = 0;
};

// An integer is exact. Any other number is the nearest double, as in a column.
std::optional<kernels::Number> number_in(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  const auto parse = [&](auto number) -> std::optional<kernels::Number> {
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    if (error != std::errc{} || end != text.end() || lower_case(text.back()) == 'n') return std::nullopt;
    return number;
  };
  const auto integer = parse(std::int64_t{});
  return integer ? integer : parse(double{});
}

class Parser {
 public:
  explicit Parser(std::string_view text) : text_{text}, lexer_{text}, token_{lexer_.next()} {}

  Condition parse() {
    Condition whole = condition();
    if (token_.kind != Token::Lexeme::kEnd) throw expected("and, or, or the end");
    return whole;
  }

 private:
  Condition condition() { return series(Kind::kOr, "or", &Parser::term); }
  Condition term() { return series(Kind::kAnd, "and", &Parser::factor); }

  Condition series(Kind kind, std::string_view keyword, Condition (Parser::*operand)()) {
    Condition all{.kind = kind};
    do {
      all.operands.push_back((this->*operand)());
    } while (accept(keyword));
    return all.operands.size() == 1 ? std::move(all.operands.front()) : std::move(all);
  }

  Condition factor() {
    bool negated = false;
    while (accept("not")) negated = !negated;
    Condition result = accept("(") ? enclosed() : leaf();
    result.negated = result.negated != negated;
    return result;
  }

  Condition enclosed() {
    if (++depth_ > kMaxDepth) throw error(fmt::format("parentheses nest more than {} deep", kMaxDepth));
    Condition inner = condition();
    if (!accept(")")) throw expected("and, or, or )");
    --depth_;
    return inner;
  }

  Condition leaf() {
    if (token_.kind != Token::Lexeme::kNumber && token_.kind != Token::Lexeme::kString) return test(column());
    const Token first = token_;
    Literal value = literal();
    if (is("in") || is("not")) return membership(std::move(value));
    const Operator* mirror = comparison();
    if (mirror == nullptr || token_.kind != Token::Lexeme::kName) {
      throw condition_error(text_, first.offset, "expected a column", kQuotesHint);
    }
    return compare(column(), mirror->mirrored, std::move(value));
  }

  Condition membership(Literal item) {
    const bool negated = accept("not");
    if (!accept("in")) throw expected("in");
    if (is("(")) {
      throw condition_error(text_, item.offset, "expected a column", kQuotesHint);
    }
    Condition list = column();
    list.kind = Kind::kContains;
    list.negated = negated;
    list.literals.push_back(std::move(item));
    return list;
  }

  Condition column() {
    if (token_.kind != Token::Lexeme::kName) throw expected("a column");
    const Token name = take();
    return {.column = name.text, .offset = name.offset};
  }

  Condition test(Condition column) {
    if (const Operator* found = comparison()) return compare(std::move(column), found->comparison, literal());
    if (accept("is")) {
      column.kind = Kind::kIsNull;
      column.negated = accept("not");
      if (!accept("null")) throw expected("null or not null");
      return column;
    }
    const bool negated = accept("not");
    if (accept("in")) return list(std::move(column), negated);
    if (accept("between")) return range(column, negated);
    if (accept_word("like")) return like(std::move(column), negated);
    if (negated) throw expected("in, between or like");
    if (token_.kind != Token::Lexeme::kEnd && !is("and") && !is("or") && !is(")")) {
      throw expected("=, !=, <, <=, >, >=, in, between, like or is");
    }
    Literal truth{true, column.offset};
    return compare(std::move(column), Comparison::kEqual, std::move(truth));
  }

  static Condition compare(Condition column, Comparison comparison, Literal value) {
    column.kind = Kind::kCompare;
    column.comparison = comparison;
    column.literals.push_back(std::move(value));
    return column;
  }

  Condition list(Condition column, bool negated) {
    column.kind = Kind::kIn;
    column.negated = negated;
    if (!accept("(")) throw expected("a list in parentheses");
    while (!accept(")")) {
      column.literals.push_back(literal());
      if (!accept(",") && !is(")")) throw expected("a comma or )");
    }
    std::ranges::sort(column.literals, {}, &Literal::value);
    return column;
  }

  Condition range(const Condition& column, bool negated) {
    Condition both{.kind = Kind::kAnd, .negated = negated};
    both.operands.push_back(compare(column, Comparison::kGreaterOrEqual, literal()));
    if (!accept("and")) throw expected("and");
    both.operands.push_back(compare(column, Comparison::kLessOrEqual, literal()));
    return both;
  }

  Condition like(Condition column, bool negated) {
    column.kind = Kind::kLike;
    column.negated = negated;
    if (token_.kind != Token::Lexeme::kString) throw expected("a pattern in quotes");
    const Token pattern = take();
    column.literals.push_back({pattern.text, pattern.offset});
    std::string escape;
    if (accept_word("escape")) {
      if (token_.kind != Token::Lexeme::kString || token_.text.size() != 1)
        throw expected("one character in quotes");
      escape = take().text;
    }
    for (std::string_view rest = pattern.text; !rest.empty(); rest.remove_prefix(1)) {
      const bool is_escaped = !escape.empty() && skip_prefix(rest, escape);
      if (rest.empty())
        throw condition_error(text_, pattern.offset, "the pattern ends with its escape character");
      const int byte = static_cast<unsigned char>(rest.front());
      column.pattern.push_back(is_escaped    ? byte
                               : byte == '%' ? Condition::kAnyText
                               : byte == '_' ? Condition::kAnyCharacter
                                             : byte);
    }
    return column;
  }

  Literal literal() {
    // SQL writes date '2024-06-03'.
    if (token_.kind == Token::Lexeme::kName && has_word("date time timestamp", token_.text) &&
        Lexer{lexer_}.next().kind == Token::Lexeme::kString) {
      take();
    }
    const std::size_t offset = token_.offset;
    if (is("true") || is("false")) return {take().text == "true", offset};
    if (token_.kind == Token::Lexeme::kString) return {take().text, offset};
    if (is("null")) throw error("no comparison with null is ever true", "write is null, or is not null");
    const std::string quote_it = fmt::format("a string goes in quotes: \"{}\"", token_.text);
    if (token_.kind == Token::Lexeme::kName) throw error("expected a value", quote_it);
    if (token_.kind != Token::Lexeme::kNumber) throw expected("a value");
    const auto number = number_in(token_.text);
    if (!number) throw error("this is not a number that a column can hold", quote_it);
    take();
    return {*number, offset};
  }

  const Operator* comparison() {
    const auto* found = std::ranges::find_if(kOperators, [&](const Operator& o) { return is(o.spelling); });
    if (found == kOperators.end()) return nullptr;
    take();
    return found;
  }

  Token take() { return std::exchange(token_, lexer_.next()); }
  [[nodiscard]] bool is(std::string_view mark) const {
    return (token_.kind == Token::Lexeme::kSymbol || token_.kind == Token::Lexeme::kKeyword) &&
           token_.text == mark;
  }
  bool accept(std::string_view mark) { return is(mark) && take().kind != Token::Lexeme::kEnd; }
  // For a word that may also be the name of a column.
  bool accept_word(std::string_view word) {
    return token_.kind == Token::Lexeme::kName && equal_but_for_case(token_.text, word) &&
           take().kind != Token::Lexeme::kEnd;
  }

  [[nodiscard]] Error error(const std::string& problem, std::string hint = {}) const {
    return condition_error(text_, token_.offset, problem, std::move(hint));
  }
  [[nodiscard]] Error expected(std::string_view what) const {
    const bool is_from_c = is("&&") || is("||") || is("&") || is("|") || is("!");
    return error(fmt::format("expected {}", what), is_from_c ? "the words are and, or and not" : "");
  }

  std::string_view text_;
  Lexer lexer_;
  Token token_;
  unsigned depth_ = 0;
};

}  // namespace

Condition parse_condition(std::string_view text) { return Parser{text}.parse(); }

Error condition_error(std::string_view text, std::size_t offset, const std::string& problem, std::string hint,
                      ErrorKind kind) {
  if (offset >= text.size()) return {kind, "`where`: at the end: " + problem, std::move(hint)};
  constexpr std::size_t kShownBytes = 24;
  std::size_t end = std::min(offset + kShownBytes, text.size());
  while (end < text.size() && continues_character(text[end])) ++end;
  std::string shown{text.substr(offset, end - offset)};
  std::ranges::replace_if(shown, [](unsigned char c) { return c < ' '; }, ' ');
  const std::size_t character =
      offset + 1 - std::ranges::count_if(text.substr(0, offset), continues_character);
  return {kind,
          fmt::format("`where`: at character {}, `{}{}`: {}", character, shown,
                      end < text.size() ? "..." : "", problem),
          std::move(hint)};
}

}  // namespace hrxdb
