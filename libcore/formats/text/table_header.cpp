#include "formats/text/table_header.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <optional>
#include <tuple>

#include "base/errors.h"
#include "formats/field_choice.h"

namespace hrxdb {
namespace {

using Kind = Cell::Kind;

// pandas heads the columns of a bare matrix 0, 1, 2 and so on. A run this long is no accident.
constexpr std::size_t kSureRun = 8;

// How many numbers a record holds, if they just count up from 0 or 1; otherwise 0.
std::size_t counting_run(const SampleRecord& record) {
  std::size_t run = 0;
  std::size_t start = 0;
  for (const Cell& cell : record.cells) {
    if (!cell.is_data()) continue;
    if (run == 0 && cell.text == "1") start = 1;
    if (cell.text != std::to_string(start + run++)) return 0;
  }
  return run >= 2 || start == 0 ? run : 0;
}

// The record that best shows what a row looks like: of the commonest width, and full of values.
const SampleRecord* find_model(std::span<const SampleRecord> records) {
  std::map<std::size_t, std::size_t> counts;
  for (const SampleRecord& record : records) counts[record.cells.size()] += record.data_bytes > 0 ? 1 : 0;
  const auto rank = [&](const SampleRecord& record) {
    return std::tuple{record.data_bytes > 0, counts[record.cells.size()], counting_run(record) == 0,
                      record.data_bytes, record.line};
  };
  const auto best = std::ranges::max_element(records, {}, rank);
  return best == records.end() || best->data_bytes == 0 ? nullptr : &*best;
}

class HeaderFinder {
 public:
  HeaderFinder(std::span<const SampleRecord> records, const SampleRecord& model)
      : records_{records}, model_{model} {
    const bool has_vector = std::ranges::count(model.cells, Kind::kVector, &Cell::kind) > 0;
    for (std::size_t i = 0; i < width(); ++i) {
      if (model.cells[i].kind == (has_vector ? Kind::kVector : Kind::kNumber)) value_columns_.push_back(i);
    }
  }

  TableHeader find(const std::string& name, const WarningHandler& on_warning) const {
    std::size_t data = 0;
    while (!holds_values(records_[data])) ++data;
    // Of several lines of text, the header is the one that names something, and else the first that fits.
    std::optional<std::size_t> header;
    for (std::size_t i = 0; i < data; ++i) {
      if (header_rank(records_[i]) > (header ? header_rank(records_[*header]) : 0)) header = i;
    }
    if (!header && is_numbered_header(data, name, on_warning)) header = data;
    if (header) return {width(), names_in(records_[*header]), *header + 1};

    std::size_t first = 0;
    while (first < data && is_title(records_[first])) ++first;
    return {width(), {}, first};
  }

 private:
  [[nodiscard]] std::size_t width() const { return model_.cells.size(); }

  // How many of the value columns hold that kind of cell in the record.
  [[nodiscard]] std::size_t count(const SampleRecord& record, Kind kind) const {
    return std::ranges::count_if(value_columns_, [&](std::size_t column) {
      return column < record.cells.size() && record.cells[column].kind == kind;
    });
  }

  [[nodiscard]] bool holds_values(const SampleRecord& record) const {
    const Kind kind = model_.cells[value_columns_.front()].kind;
    return count(record, kind) > (kind == Kind::kVector ? 0 : value_columns_.size() / 2);
  }

  [[nodiscard]] bool is_title(const SampleRecord& record) const {
    return record.data_bytes == 0 && (record.cells.size() != width() || count(record, Kind::kText) > 0);
  }

  // 0 if the record cannot be the header.
  [[nodiscard]] int header_rank(const SampleRecord& record) const {
    const bool is_short = record.cells.size() + 1 == width();
    if (!is_short && record.cells.size() < width()) return 0;
    const auto is_null = [](const Cell& cell) { return cell.kind == Kind::kNull; };
    if (!std::ranges::all_of(std::span{record.cells}.subspan(is_short ? width() - 1 : width()), is_null)) {
      return 0;
    }
    const std::size_t texts = count(record, Kind::kText) + (is_short ? 1 : 0);
    if (2 * texts <= value_columns_.size() || (is_short && record.data_bytes > 0)) return 0;
    const bool names_something = std::ranges::any_of(record.cells, [](const Cell& cell) {
      const bool is_word = cell.text.find(' ') == std::string::npos;
      return is_word && (named_like_vector(cell.text) || has_word(kIdNames, cell.text));
    });
    return (is_short ? 1 : 3) + (names_something ? 1 : 0);
  }

  [[nodiscard]] bool is_numbered_header(std::size_t index, const std::string& name,
                                        const WarningHandler& on_warning) const {
    const SampleRecord& record = records_[index];
    const std::size_t run = counting_run(record);
    if (run == 0 || record.cells.size() != width()) return false;
    const Cell& first = record.cells.front();
    const bool is_labelled = !first.is_data() && (first.text.empty() || has_word(kIdNames, first.text) ||
                                                  model_.cells.front().is_data());
    if (is_labelled) return true;
    if (&record == &model_) return false;

    const auto is_fraction = [&](std::size_t column) {
      return model_.cells[column].text.find_first_of(".,eE") != std::string::npos;
    };
    const bool has_fractions = std::ranges::all_of(value_columns_, is_fraction);
    if (run >= kSureRun &&
        (has_fractions || records_[index + 1 < records_.size() ? index + 1 : index].cells.front().text !=
                              std::to_string(run))) {
      return true;
    }
    if (std::ranges::find(record.cells, "0", &Cell::text) == record.cells.end()) return false;
    warn(on_warning, fmt::format("{}:{}: this line could be a row or column numbers, and is read as {}; "
                                 "a header of names above the rows would settle it",
                                 name, record.line, has_fractions ? "column numbers" : "a row"));
    return has_fractions;
  }

  [[nodiscard]] std::vector<std::string> names_in(const SampleRecord& record) const {
    std::vector<std::string> names;
    // R gives its column of row names no heading at all.
    if (record.cells.size() < width() && model_.cells.back().kind != Kind::kNull) names.emplace_back();
    for (const Cell& cell : record.cells) names.emplace_back(trim(cell.text));
    names.resize(width());
    return names;
  }

  std::span<const SampleRecord> records_;
  const SampleRecord& model_;
  std::vector<std::size_t> value_columns_;
};

}  // namespace

TableHeader find_header(std::span<const SampleRecord> records, const std::string& name,
                        const WarningHandler& on_warning) {
  const SampleRecord* model = find_model(records);
  return model == nullptr ? TableHeader{} : HeaderFinder{records, *model}.find(name, on_warning);
}

}  // namespace hrxdb
