// Implements keywords.h.
#include "python/native/keywords.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "base/edit_distance.h"
#include "base/errors.h"
#include "base/foreign_options.h"
#include "base/names.h"
#include "base/sizes.h"

namespace hrxdb::python {
namespace {

constexpr std::size_t kMostKeywords = 32;

std::string refusal(const Keyword& keyword, std::string_view expected) {
  const nb::object shown = nb::module_::import_("reprlib").attr("repr")(keyword.value);
  return fmt::format("{} is {}, but {} is expected", keyword.name, to_bytes(shown), expected);
}

}  // namespace

bool Keyword::flag() const {
  if (value.is(Py_True) || value.is(Py_False)) return value.is(Py_True);
  if (!nb::isinstance(value, nb::module_::import_("numpy").attr("bool_"))) refuse_type("True or False");
  return static_cast<bool>(nb::bool_{value});
}

std::uint64_t Keyword::count(std::uint64_t least, std::uint64_t most) const {
  if (PyIndex_Check(value.ptr()) == 0 || nb::isinstance<nb::bool_>(value)) refuse_type("a whole number");
  std::uint64_t number = 0;
  if (nb::try_cast(checked(PyNumber_Index(value.ptr())), number) && number >= least && number <= most)
    return number;
  refuse_value(fmt::format("a whole number from {} to {}", least, most));
}

std::uint64_t Keyword::count_or_all(std::uint64_t most) const {
  if (!nb::isinstance<nb::str>(value)) return count(1, std::min<std::uint64_t>(most, INT64_MAX));
  if (text() != "all") refuse_value("a whole number or 'all'");
  return most;
}

std::uint64_t Keyword::size() const {
  if (!nb::isinstance<nb::str>(value)) return count(1, INT64_MAX);
  if (const auto bytes = parse_size(text())) return *bytes;
  refuse_value("a size such as '512M' or '4G'");
}

double Keyword::number() const {
  double number = 0;
  if (nb::isinstance<nb::bool_>(value) || !nb::try_cast(value, number)) refuse_type("a number");
  if (std::isnan(number)) refuse_value("a number");
  return number;
}

std::string Keyword::text() const {
  if (!nb::isinstance<nb::str>(value)) refuse_type("a string");
  return to_bytes(value);
}

std::vector<std::string> Keyword::texts() const {
  if (!nb::isinstance<nb::list>(value) && !nb::isinstance<nb::tuple>(value)) return {text()};
  std::vector<std::string> all;
  for (const nb::handle item : value) all.push_back(Keyword{name, item}.text());
  return all;
}

bool Keyword::is_path() const { return nb::isinstance<nb::str>(value) || nb::hasattr(value, "__fspath__"); }

std::string Keyword::path() const {
  if (!is_path()) refuse_type("a path");
  std::string bytes = to_bytes(nb::module_::import_("os").attr("fsencode")(value));
  if (bytes.empty() || bytes.find('\0') != std::string::npos) refuse_value("a path");
  return bytes;
}

RowRange Keyword::range() const {
  const auto between = [&](nb::handle begin, nb::handle end) {
    return RowRange{begin.is_none() ? 0 : Keyword{name, begin}.count(0, INT64_MAX),
                    end.is_none() ? kAllRows : Keyword{name, end}.count(0, INT64_MAX)};
  };
  if (nb::isinstance<nb::tuple>(value) && nb::len(value) == 2) return between(value[0], value[1]);
  if (!nb::hasattr(value, "step")) refuse_type("a range, a slice or a pair of row numbers");
  if (!value.attr("step").is_none() && !value.attr("step").equal(nb::int_{1})) refuse_value("a step of 1");
  return between(value.attr("start"), value.attr("stop"));
}

std::size_t Keyword::choice(std::initializer_list<std::string_view> names) const {
  const auto* const found = std::ranges::find(names, text());
  if (found == names.end()) refuse_value(fmt::format("one of '{}'", fmt::join(names, "', '")));
  return found - names.begin();
}

Metric Keyword::metric() const {
  if (const auto known = parse_metric(text())) return *known;
  refuse_value("one of 'cosine', 'cosine-distance', 'ip', 'l2', 'l2sq', 'hamming'");
}

void Keyword::refuse_type(std::string_view expected) const {
  throw nb::type_error(refusal(*this, expected).c_str());
}

void Keyword::refuse_value(std::string_view expected) const { throw usage_error(refusal(*this, expected)); }

Keywords::Keywords(const nb::dict& given) {
  known_.reserve(kMostKeywords);
  for (const auto [key, value] : given) left_.push_back({nb::cast<const char*>(key), value});
}

std::optional<Keyword> Keywords::take(std::string_view name) {
  known_.push_back(name);
  const auto found = std::ranges::find(left_, name, &Keyword::name);
  if (found == left_.end()) return std::nullopt;
  const Keyword keyword = *found;
  left_.erase(found);
  return keyword.value.is_none() ? std::nullopt : std::optional{keyword};
}

void Keywords::finish() const {
  if (left_.empty()) return;
  const std::string name{left_.front().name};
  const std::vector<std::string> known(known_.begin(), known_.end());
  const std::string_view synonym = own_option_for(name);
  const std::string hint = did_you_mean(std::ranges::count(known, synonym) > 0 ? synonym : name, known);
  throw nb::type_error(
      fmt::format("this call takes no keyword '{}'{}{}", name, hint.empty() ? "" : "; ", hint).c_str());
}

}  // namespace hrxdb::python
