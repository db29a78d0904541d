// Packs and stages a table's lines, settles its columns, and turns lines into batches of columns.
#include "records/output/flat_table.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <deque>
#include <set>
#include <tuple>

#include "base/bytes.h"
#include "base/decimal.h"
#include "base/printing.h"
#include "base/text.h"
#include "formats/text/json_tree.h"

namespace hrxdb {
namespace {

using Source = Heading::Source;

constexpr std::size_t kBlockLines = 1024;
constexpr std::size_t kMostBatchLines = 1 << 17;
constexpr std::size_t kBatchBytes = 16 << 20;

// A packed cell is the index of its alternative, eight bytes unless it is null, and the text of a string.
void pack(std::string& out, const Value& cell) {
  out += static_cast<char>(cell.index());
  const auto put = [&](auto word) {
    out.append(reinterpret_cast<const char*>(&word), sizeof(std::uint64_t));
  };
  if (const auto* flag = std::get_if<bool>(&cell)) put(std::uint64_t{*flag ? 1U : 0U});
  if (const auto* integer = std::get_if<std::int64_t>(&cell)) put(*integer);
  if (const auto* number = std::get_if<double>(&cell)) put(*number);
  if (const auto* text = std::get_if<std::string_view>(&cell)) {
    put(text->size());
    out += *text;
  }
}

std::vector<Value> unpack(std::string_view packed) {
  std::vector<Value> cells;
  const auto take = [&](std::size_t bytes) {
    return std::exchange(packed, packed.substr(bytes)).substr(0, bytes);
  };
  while (!packed.empty()) {
    const char index = take(1).front();
    const char* word = take(index == 0 ? 0 : sizeof(std::uint64_t)).data();
    switch (index) {
      case 0: cells.emplace_back(); break;
      case 1: cells.emplace_back(load<std::uint64_t>(word) != 0); break;
      case 2: cells.emplace_back(load<std::int64_t>(word)); break;
      case 3: cells.emplace_back(load<double>(word)); break;
      default: cells.emplace_back(take(load<std::uint64_t>(word)));
    }
  }
  return cells;
}

// A spreadsheet would take such a text for a formula. A number such as -1.5 is harmless.
bool starts_as_formula(std::string_view text) {
  return !text.empty() && contains("=+-@\t\r", text.front()) &&
         !(is_digit(text.back()) && parse_number(text));
}

// Makes the cells of one batch, and owns the texts that it makes for them.
class CellMaker {
 public:
  explicit CellMaker(TableFormat format) : is_csv_{format == TableFormat::kCsv} {}

  // Gives a value the form that the writer takes for the type.
  Value fit(const Value& value, CellType type) {
    const auto* integer = std::get_if<std::int64_t>(&value);
    if (integer != nullptr && type == CellType::kFloat) return static_cast<double>(*integer);
    const auto* text = std::get_if<std::string_view>(&value);
    if (text == nullptr) return value;
    if (type == CellType::kVector) return is_csv_ ? print_vector(*text) : value;
    return fit_text(type == CellType::kTexts && is_csv_ ? join_items(*text) : *text);
  }

  std::string_view fit_text(std::string_view text) {
    if (auto mended = mended_utf8(text)) text = keep(std::move(*mended));
    return is_csv_ && starts_as_formula(text) ? keep("'" + std::string{text}) : text;
  }

  Value member(const Value& object, const Heading& heading) {
    if (object.index() == 0) return {};
    const JsonNode* root = parse_briefly(std::get<std::string_view>(object));
    std::string room;
    const Value value =
        value_as(heading.member_type,
                 datum_of(root != nullptr ? root->member(heading.own_name.value_or("")) : nullptr, room));
    const auto* text = std::get_if<std::string_view>(&value);
    return text != nullptr ? Value{keep(std::string{*text})} : value;
  }

 private:
  std::string_view keep(std::string text) { return texts_.emplace_back(std::move(text)); }

  std::string_view print_vector(std::string_view bytes) {
    std::string text = "[";
    for (std::size_t at = 0; at < bytes.size(); at += sizeof(float))
      append_decimal(at == 0 ? text : text += ',', load<float>(&bytes[at]));
    return keep(text + ']');
  }

  std::string_view join_items(std::string_view items) {
    std::string text{items.substr(0, items.size() - 1)};
    std::ranges::replace(text, '\0', ',');
    return keep(std::move(text));
  }

  bool is_csv_;
  std::deque<std::string> texts_;
};

// The user's column "score" becomes "fields_score", as JSON has it under "fields".
void rename_clashes(std::vector<Heading>& headings) {
  std::set<std::string> names;
  for (const Heading& heading : headings) {
    if (!heading.own_name) names.insert(heading.column.name);
  }
  for (Heading& heading : headings) {
    for (std::string prefix = heading.prefix;
         heading.own_name && !names.insert(heading.column.name).second;) {
      heading.column.name = (prefix += "fields_") + *heading.own_name;
    }
  }
}

std::uint64_t row_in(const Value& cell) { return static_cast<std::uint64_t>(std::get<std::int64_t>(cell)); }

// Fills a column with the values of the rows that its cells name.
void fetch_column(const Heading& heading, const Parallel& parallel, ColumnBatch& batch) {
  std::vector<std::uint64_t> rows;
  for (const Value& cell : batch.values) {
    if (cell.index() != 0) rows.push_back(row_in(cell));
  }
  FetchedColumn& column = *heading.fetched;
  if (column.needs_fetch()) sort_for_fetch(rows);
  if (heading.column.sources.empty()) {
    column.fetch(rows, parallel);
    for (Value& cell : batch.values) cell = cell.index() == 0 ? cell : column[row_in(cell)];
    return;
  }
  batch.parts = column.fetch_cells(rows, parallel);
  for (const Value& cell : std::exchange(batch.values, {}))
    batch.places.push_back(cell.index() == 0 ? -1 : column.place_of(row_in(cell)));
}

}  // namespace

Value score_cell(float score) { return std::isnan(score) ? Value{} : Value{double{score}}; }

FlatTable::FlatTable(TableFormat format, const std::string& path, Headings headings,
                     const OutputContext& context)
    : format_{format},
      compression_{compression_of(path)},
      headings_{std::move(headings.all)},
      width_{headings.cells},
      numbers_{context.numbers},
      parallel_{context.threads},
      check_cancelled_{context.check_cancelled},
      uses_(width_),
      file_{path, format == TableFormat::kCsv ? OutputFile::Content::kText : OutputFile::Content::kBinary},
      batch_lines_{kBlockLines} {
  for (Heading& heading : headings_) {
    // CSV has its texts, dates and lists as JSON output does.
    if (format == TableFormat::kCsv && heading.column.type == CellType::kText) heading.column.sources.clear();
  }
  // A trial shows now, and not after the job, if the table cannot be written.
  std::ignore = open_writer(settled_headings(), [](std::string_view /*bytes*/) {});

  // The first lines settle the columns of CSV in a pipe, whose reader may be waiting for them.
  const bool is_awaited = format == TableFormat::kCsv && !OutputFile::target_of(path);
  const bool depends_on_lines = std::ranges::count(headings_, Presence::kIfUsed, &Heading::presence) > 0;
  if (context.opener.is_resumable || (depends_on_lines && !is_awaited)) {
    staged_ = context.opener.open(path + ".lines", OutputFile::Content::kScratch, 0);
  }
}

void FlatTable::add(std::initializer_list<Value> line) {
  for (const Value& cell : line) pack(block_, cell);
  if (++block_lines_ >= batch_lines_ || block_.size() >= kBatchBytes) end_block();
}

void FlatTable::flush() {
  end_block();
  send();
}

void FlatTable::end_block() {
  if (block_lines_ == 0) return;
  if (staged_) {
    const std::array<std::uint64_t, 2> header{block_.size(), block_lines_};
    staged_->write(header.data(), sizeof header);
    staged_->write(block_);
  } else {
    const std::vector<Value> cells = unpack(block_);
    if (!writer_) {
      survey(cells);
      start();
    }
    convert(cells);
  }
  block_.clear();
  block_lines_ = 0;
}

void FlatTable::for_each_staged(const std::function<void(std::span<const Value>)>& visit) {
  std::string packed;
  for (std::uint64_t offset = 0; offset < staged_->size(); packed.clear()) {
    for (std::size_t lines = 0;
         offset < staged_->size() && lines < batch_lines_ && packed.size() < kBatchBytes;) {
      std::array<std::uint64_t, 2> header{};
      staged_->read_at(offset, std::as_writable_bytes(std::span{header}));
      packed.resize(packed.size() + header[0]);
      staged_->read_at(offset + sizeof header, std::as_writable_bytes(std::span{packed}.last(header[0])));
      offset += sizeof header + header[0];
      lines += header[1];
    }
    visit(unpack(packed));
    check_cancelled_();
  }
}

void FlatTable::survey(std::span<const Value> cells) {
  for (const Heading& heading : headings_) {
    CellUse& use = uses_[heading.cell];
    const bool has_members = heading.source == Source::kMembers;
    for (std::size_t i = heading.cell; i < cells.size() && (has_members || !use.is_used); i += width_) {
      if (cells[i].index() == 0 || (i >= width_ && cells[i] == cells[i - width_])) continue;
      use.is_used = true;
      const JsonNode* object = has_members ? parse_briefly(std::get<std::string_view>(cells[i])) : nullptr;
      if (object != nullptr) use.add_members(*object);
    }
  }
}

void FlatTable::CellUse::add_members(const JsonNode& object) {
  std::string room;
  for (const JsonNode& node : object) {
    auto member = std::ranges::find(members, node.key,
                                    [](const auto& entry) -> std::string_view { return entry.first; });
    if (member == members.end()) member = members.emplace(member, node.key, TypeInference{});
    member->second.add(datum_of(&node, room));
  }
}

std::vector<Heading> FlatTable::settled_headings() const {
  std::vector<Heading> settled;
  for (const Heading& heading : headings_) {
    const CellUse& use = uses_[heading.cell];
    if (heading.source != Source::kMembers && (use.is_used || heading.presence == Presence::kAlways))
      settled.push_back(heading);
    for (std::size_t i = 0; heading.source == Source::kMembers && i < use.members.size(); ++i) {
      const auto& [name, inference] = use.members[i];
      settled.push_back({.column = {heading.prefix + name, cell_type(inference.type())},
                         .source = Source::kMember,
                         .cell = heading.cell,
                         .prefix = heading.prefix,
                         .own_name = name,
                         .member_type = inference.type()});
    }
  }
  rename_clashes(settled);
  return settled;
}

std::unique_ptr<TableWriter> FlatTable::open_writer(std::span<const Heading> headings,
                                                    const WriteBytes& write) const {
  CellMaker maker{format_};
  std::vector<OutputColumn> columns;
  for (const Heading& heading : headings) {
    OutputColumn& column = columns.emplace_back(heading.column);
    column.name = std::string{maker.fit_text(column.name)};
    if (format_ == TableFormat::kCsv && column.type >= CellType::kTexts) column.type = CellType::kText;
  }
  return open_table_writer(format_, columns, write, file_.name());
}

void FlatTable::start() {
  headings_ = settled_headings();
  writer_ = open_writer(headings_, [this](std::string_view bytes) {
    compression_ == Compression::kNone ? file_.write(bytes) : void(uncompressed_ += bytes);
  });
}

void FlatTable::convert(std::span<const Value> cells) {
  const std::size_t lines = cells.size() / width_;
  CellMaker maker{format_};
  std::vector<ColumnBatch> batches(headings_.size());
  for (std::size_t i = 0; i < batches.size(); ++i) {
    const Heading& heading = headings_[i];
    std::vector<Value>& values = batches[i].values;
    values.reserve(lines);
    for (std::size_t at = heading.cell; at < cells.size(); at += width_) {
      const Value& cell = cells[at];
      if (heading.source == Source::kMember) {
        // The hits of one query share its columns.
        values.push_back(at >= width_ && cell == cells[at - width_] ? values.back()
                                                                    : maker.member(cell, heading));
      } else {
        values.push_back(heading.source == Source::kRowNumber && cell.index() != 0
                             ? row_cell(numbers_.of(row_in(cell)))
                             : cell);
      }
    }
    if (heading.source == Source::kColumn) fetch_column(heading, parallel_, batches[i]);
    for (Value& value : values) value = maker.fit(value, heading.column.type);
  }
  const std::uint64_t line_bytes = writer_->write(batches) / lines + 1;
  batch_lines_ = std::clamp<std::size_t>(kBatchBytes / line_bytes, 1, kMostBatchLines);
  if (staged_) send();
}

void FlatTable::send() {
  if (!uncompressed_.empty()) compress(compression_, uncompressed_);
  file_.write(std::exchange(uncompressed_, {}));
  file_.flush();
}

OutputFile& FlatTable::finish() {
  end_block();
  if (staged_) for_each_staged([this](std::span<const Value> cells) { survey(cells); });
  if (!writer_) start();
  if (staged_) for_each_staged([this](std::span<const Value> cells) { convert(cells); });
  writer_->finish();
  send();
  return file_;
}

}  // namespace hrxdb
