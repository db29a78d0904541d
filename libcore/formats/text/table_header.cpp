#include "formats/text/table_header.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <optional>
#include <tuple>

#include "base/errors.h"
#include "formats/fields/field_names.h"
#include "formats/fields/value_columns.h"

namespace hrxdb {
namespace {

using Kind = Cell::Kind;
using Records = std::vector<const SampleRecord*>;

// pandas heads the columns of a bare matrix 0, 1, 2 and so on. Returns how many numbers a record holds if
// they just count up, and otherwise 0. The cells before `first` are passed over.
std::size_t counting_run(const SampleRecord& record, std::size_t first = 0) {
  std::size_t run = 0;
  std::size_t start = 0;
  for (const Cell& cell : std::span{record.cells}.subspan(first)) {
    if (!cell.is_data()) continue;
    if (run == 0 && cell.text == "1") start = 1;
    const bool is_renamed_zero = run == 0 && first > 0 && cell.text == "0.1";  // Beside another column 0.
    if (cell.text != std::to_string(start + run++) && !is_renamed_zero) return 0;
  }
  return run >= 2 || start == 0 ? run : 0;
}

// The record that best shows what a row looks like: of the commonest width, and full of values.
const SampleRecord* find_model(std::span<const SampleRecord> records) {
  std::map<std::size_t, std::size_t> counts;
  for (const SampleRecord& record : records) counts[record.cells.size()] += record.data_bytes > 0 ? 1 : 0;
  const auto rank = [&](const SampleRecord& record) {
    return std::tuple{record.data_bytes > 0,     !record.starts_with_hash, counts[record.cells.size()],
                      counting_run(record) == 0, record.data_bytes,        record.line};
  };
  const auto best = std::ranges::max_element(records, {}, rank);
  return best == records.end() || best->data_bytes == 0 ? nullptr : &*best;
}

std::vector<std::string> names_in(const SampleRecord& record) {
  std::vector<std::string> names;
  names.reserve(record.cells.size());
  for (const Cell& cell : record.cells) names.emplace_back(trim(cell.text));
  return names;
}

class HeaderFinder {
 public:
  HeaderFinder(const TableSample& sample, const SampleRecord& model, const std::string& name,
               const ReadRequest& request)
      : sample_{sample}, model_{model}, name_{name}, request_{request} {
    const bool has_vector = std::ranges::count(model.cells, Kind::kVector, &Cell::kind) > 0;
    for (std::size_t i = 0; i < width(); ++i) {
      if (model.cells[i].kind == (has_vector ? Kind::kVector : Kind::kNumber)) value_columns_.push_back(i);
    }
    for (const SampleRecord& record : sample.records) {
      if (&record == &model || !is_comment(record)) records_.push_back(&record);
    }
  }

  [[nodiscard]] TableHeader find() const {
    const std::optional<bool> stated = request_.options.has_header;
    std::size_t data = 0;
    while (!holds_values(*records_[data])) ++data;
    // Of several lines of text, the header is the one that names something, and else the first that fits.
    std::optional<std::size_t> header;
    for (std::size_t i = 0; i < data && stated != false; ++i) {
      if (header_rank(*records_[i]) > (header ? header_rank(*records_[*header]) : 0)) header = i;
    }
    if (!header && (stated ? *stated : is_numbered_header(data))) header = data;
    if (header) return {width(), fitted(names_in(*records_[*header])), from(*header + 1)};

    std::size_t first = 0;
    while (first < data && stated != false && is_title(*records_[first])) ++first;
    return {width(), names_in_comment(records_[first]->line), from(first)};
  }

 private:
  [[nodiscard]] std::size_t width() const { return model_.cells.size(); }
  [[nodiscard]] Records from(std::size_t first) const {
    return {records_.data() + first, records_.data() + records_.size()};
  }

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

  // An id or a text may start with # too, so a line that is a whole row stays one.
  [[nodiscard]] bool is_comment(const SampleRecord& record) const {
    return record.starts_with_hash &&
           (model_.cells.front().is_data() || record.cells.size() != width() || !holds_values(record));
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
      return cell.text.find(' ') == std::string::npos && (mentions_vector(cell.text) || names_id(cell.text));
    });
    return (is_short ? 1 : 3) + (names_something ? 1 : 0);
  }

  [[nodiscard]] bool has_fractions(const SampleRecord& record) const {
    const std::size_t fractions = std::ranges::count_if(value_columns_, [&](std::size_t column) {
      return column < record.cells.size() &&
             record.cells[column].text.find_first_of(".,eE") != std::string::npos;
    });
    return 2 * fractions > value_columns_.size();
  }

  [[nodiscard]] bool is_numbered_header(std::size_t index) const {
    const SampleRecord& record = *records_[index];
    if (record.cells.size() != width()) return false;
    const Cell& first = record.cells.front();
    // A number above a column of text is a heading, and so is text above a column of numbers.
    const bool is_labelled = first.is_data() != model_.cells.front().is_data() ||
                             (!first.is_data() && (names_index(first.text) || names_id(first.text)));
    if (is_labelled && counting_run(record, 1) > 0) return true;
    const std::size_t run = counting_run(record);
    if (run == 0 || &record == &model_) return false;

    const Records below = from(index + 1);
    const bool are_fractions = std::ranges::all_of(
        below, [&](const SampleRecord* row) { return row->data_bytes == 0 || has_fractions(*row); });
    if (are_fractions && std::max(run, below.size()) >= kManyValues) return true;
    if (run < kManyValues && std::ranges::find(record.cells, "0", &Cell::text) == record.cells.end())
      return false;
    throw data_error(
        fmt::format("{}:{}: this line counts up, so it may be a header of column numbers or a row", name_,
                    record.line),
        fmt::format("give {0} yes or {0} no", request_.header_option()));
  }

  // R gives its column of row names no heading at all.
  [[nodiscard]] std::vector<std::string> fitted(std::vector<std::string> names) const {
    if (names.size() < width() && model_.cells.back().kind != Kind::kNull) names.emplace(names.begin());
    names.resize(width());
    return names;
  }

  // numpy.savetxt writes its header as a comment, right above the rows.
  [[nodiscard]] std::vector<std::string> names_in_comment(std::uint64_t first_line) const {
    const auto comment = std::ranges::find(sample_.records, first_line - 1, &SampleRecord::line);
    if (comment == sample_.records.end() || !comment->starts_with_hash) return {};
    std::vector<std::string> names = names_in(*comment);
    names.front() = trim(std::string_view{names.front()}.substr(1));
    const bool has_spaces = sample_.dialect.delimiter == ' ';
    if (has_spaces && names.front().empty()) names.erase(names.begin());
    if (names.size() != width() || names.back().empty()) return {};

    const bool is_prose = has_spaces || std::ranges::any_of(names, [](const std::string& name) {
                            return name.find(' ') != std::string::npos;
                          });
    const bool is_numbered = is_digit(names.back().back()) && names.back().find('.') == std::string::npos;
    const bool are_names = comment->data_bytes == 0 && (!is_prose || is_numbered || names_id(names.front()));
    return are_names ? names : std::vector<std::string>{};
  }

  const TableSample& sample_;
  const SampleRecord& model_;
  const std::string& name_;
  const ReadRequest& request_;
  Records records_;  // Without the comments.
  std::vector<std::size_t> value_columns_;
};

}  // namespace

TableHeader find_header(const TableSample& sample, const std::string& name, const ReadRequest& request) {
  if (const SampleRecord* model = find_model(sample.records))
    return HeaderFinder{sample, *model, name, request}.find();
  // With no number in sight, only a heading can point to the vectors. They may be base64.
  const SampleRecord* header = sample.vector_heading();
  if (header == nullptr) return {};
  TableHeader found{header->cells.size(), names_in(*header)};
  for (const SampleRecord& record : sample.records) {
    if (record.line > header->line) found.rows.push_back(&record);
  }
  return found;
}

}  // namespace hrxdb
