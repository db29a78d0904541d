// The lines of pairs, matches, duplicates, components, votes and labels. Each kind of record has the same six
// functions: its rows, its JSON, its TSV and the header of that, and its line and headings in a table.
#include "records/output/line_writer.h"

#include <array>
#include <bit>
#include <cmath>

#include "base/printing.h"
#include "records/output/flat_table.h"
#include "records/output/output_format.h"

namespace hrxdb {
namespace {

constexpr std::array kLineFormats{kJsonlOutput, kTsvOutput, kCsvOutput, kParquetOutput, kArrowOutput};

using Rows = std::vector<std::uint64_t>;

void print_row(std::string& out, const RowPrinter& rows, std::uint64_t row, const RowKeys& keys = {}) {
  rows.print_name(out, row, keys);
  rows.print_fields(out, row, keys);
}

// The header of lines whose own cells are followed by the columns of one or two rows.
std::string header_of(std::string names, const RowPrinter& rows,
                      std::initializer_list<std::string_view> prefixes) {
  for (const std::string_view prefix : prefixes) rows.print_tsv_headings(names, prefix);
  return names;
}

// A match is printed as a pair, with its margin after the score.
template <typename Pair>
struct PairLines {
  using Record = Pair;
  static constexpr bool kHasMargin = std::is_same_v<Pair, MatchRecord>;

  static std::uint64_t b_of(const Pair& pair, const RowNumbers& numbers) {
    return numbers.against.value_or(0) + pair.b;
  }

  static void list_rows(Rows& out, const RowNumbers& numbers, const Pair& pair) {
    out.insert(out.end(), {pair.a, b_of(pair, numbers)});
  }

  static void print_json(std::string& out, const RowPrinter& rows, const Pair& pair) {
    print_row(out, rows, pair.a, {R"({"a":)", R"(,"a_id":)", R"(,"a_fields":)"});
    print_row(out, rows, b_of(pair, rows.numbers()), {R"(,"b":)", R"(,"b_id":)", R"(,"b_fields":)"});
    append_decimal(out += R"(,"score":)", pair.score);
    if constexpr (kHasMargin) append_decimal(out += R"(,"margin":)", pair.margin);
    out += '}';
  }

  static std::string tsv_header(const RowPrinter& rows) {
    return header_of(std::string{"a\ta_id\tb\tb_id\tscore"} + (kHasMargin ? "\tmargin" : ""), rows,
                     {"a_", "b_"});
  }

  static void print_tsv(std::string& out, const RowPrinter& rows, const Pair& pair) {
    const std::uint64_t b = b_of(pair, rows.numbers());
    rows.print_tsv(out, pair.a);
    rows.print_tsv(out += '\t', b);
    append_decimal(out += '\t', pair.score);
    if constexpr (kHasMargin) append_decimal(out += '\t', pair.margin);
    rows.print_tsv_fields(out, pair.a);
    rows.print_tsv_fields(out, b);
  }

  static void describe(Headings& headings, const RowNumbers& /*numbers*/) {
    const std::size_t a = headings.add_row("a", "a_id");
    const std::size_t b = headings.add_row("b", "b_id");
    headings.add({"score", CellType::kScore});
    if (kHasMargin) headings.add({"margin", CellType::kScore});
    headings.add_shown(a, "a_");
    headings.add_shown(b, "b_");
  }

  static void add_line(FlatTable& table, const RowNumbers& numbers, const Pair& pair) {
    const Value b = row_cell(b_of(pair, numbers));
    if constexpr (kHasMargin) {
      table.add({row_cell(pair.a), b, score_cell(pair.score), score_cell(pair.margin)});
    } else {
      table.add({row_cell(pair.a), b, score_cell(pair.score)});
    }
  }
};

struct DedupLines {
  using Record = DedupRecord;

  static std::optional<std::uint64_t> twin_of(const DedupRecord& record, const RowNumbers& numbers) {
    if (!record.twin) return std::nullopt;
    return (record.is_against ? numbers.against.value_or(0) : 0) + record.twin->row;
  }

  static void list_rows(Rows& out, const RowNumbers& numbers, const DedupRecord& record) {
    out.insert(out.end(), {record.row, twin_of(record, numbers).value_or(record.row)});
  }

  static void print_json(std::string& out, const RowPrinter& rows, const DedupRecord& record) {
    print_row(out, rows, record.row);
    out += record.twin ? R"(,"keep":false)" : R"(,"keep":true)";
    if (record.twin) {
      print_row(out, rows, twin_of(record, rows.numbers()).value_or(0),
                {R"(,"twin":)", R"(,"twin_id":)", R"(,"twin_fields":)"});
      append_decimal(out += R"(,"score":)", record.twin->score);
      if (rows.numbers().against) out += record.is_against ? R"(,"against":true)" : R"(,"against":false)";
    }
    out += '}';
  }

  static std::string tsv_header(const RowPrinter& rows) {
    return header_of(
        std::string{"row\tid\tkeep\ttwin\ttwin_id\tscore"} + (rows.numbers().against ? "\tagainst" : ""),
        rows, {"", "twin_"});
  }

  static void print_tsv(std::string& out, const RowPrinter& rows, const DedupRecord& record) {
    const std::optional<std::uint64_t> twin = twin_of(record, rows.numbers());
    rows.print_tsv(out, record.row);
    out += twin ? "\tfalse\t" : "\ttrue\t\t\t";
    if (twin) rows.print_tsv(out, *twin);
    if (record.twin) append_decimal(out += '\t', record.twin->score);
    if (rows.numbers().against) append_value(out += '\t', twin ? Value{record.is_against} : Value{});
    rows.print_tsv_fields(out, record.row);
    rows.print_tsv_fields(out, twin);
  }

  static void describe(Headings& headings, const RowNumbers& numbers) {
    const std::size_t row = headings.add_row("row", "id");
    headings.add({"keep", CellType::kBoolean});
    const std::size_t twin = headings.add_row("twin", "twin_id");
    headings.add({"score", CellType::kScore});
    numbers.against ? headings.add({"against", CellType::kBoolean}) : headings.skip_cell();
    headings.add_shown(row);
    headings.add_shown(twin, "twin_");
  }

  static void add_line(FlatTable& table, const RowNumbers& numbers, const DedupRecord& record) {
    if (!record.twin) return table.add({row_cell(record.row), true, {}, {}, {}});
    table.add({row_cell(record.row), false, row_cell(twin_of(record, numbers).value_or(0)),
               score_cell(record.twin->score), record.is_against});
  }
};

struct ComponentLines {
  using Record = ComponentRecord;

  static void list_rows(Rows& out, const RowNumbers& /*numbers*/, const ComponentRecord& record) {
    out.insert(out.end(), {record.row, record.component});
  }

  static void print_json(std::string& out, const RowPrinter& rows, const ComponentRecord& record) {
    print_row(out, rows, record.row);
    print_row(out, rows, record.component,
              {R"(,"component":)", R"(,"component_id":)", R"(,"component_fields":)"});
    out += '}';
  }

  static std::string tsv_header(const RowPrinter& rows) {
    return header_of("row\tid\tcomponent\tcomponent_id", rows, {"", "component_"});
  }

  static void print_tsv(std::string& out, const RowPrinter& rows, const ComponentRecord& record) {
    rows.print_tsv(out, record.row);
    rows.print_tsv(out += '\t', record.component);
    rows.print_tsv_fields(out, record.row);
    rows.print_tsv_fields(out, record.component);
  }

  static void describe(Headings& headings, const RowNumbers& /*numbers*/) {
    const std::size_t row = headings.add_row("row", "id");
    const std::size_t component = headings.add_row("component", "component_id");
    headings.add_shown(row);
    headings.add_shown(component, "component_");
  }

  static void add_line(FlatTable& table, const RowNumbers& /*numbers*/, const ComponentRecord& record) {
    table.add({row_cell(record.row), row_cell(record.component)});
  }
};

struct VoteLines {
  using Record = VoteRecord;

  static void print_families(std::string& out, const VoteRecord& votes, char separator,
                             void (*append)(std::string&, std::string_view)) {
    for (std::uint64_t families = votes.families; families != 0; families &= families - 1) {
      append(out, votes.names[std::countr_zero(families)]);
      if (!std::has_single_bit(families)) out += separator;
    }
  }

  static void list_rows(Rows& out, const RowNumbers& /*numbers*/, const VoteRecord& votes) {
    out.push_back(votes.row);
  }

  static void print_json(std::string& out, const RowPrinter& rows, const VoteRecord& votes) {
    rows.print_name(out, votes.row);
    append_integer(out += R"(,"votes":)", std::popcount(votes.families));
    print_families(out += R"(,"families":[)", votes, ',', append_json_string);
    rows.print_fields(out += ']', votes.row);
    out += '}';
  }

  // The families come last, as each has a cell of its own.
  static std::string tsv_header(const RowPrinter& rows) {
    return header_of("row\tid\tvotes", rows, {""}) + "\tfamilies";
  }

  static void print_tsv(std::string& out, const RowPrinter& rows, const VoteRecord& votes) {
    rows.print_tsv(out, votes.row);
    append_integer(out += '\t', std::popcount(votes.families));
    rows.print_tsv_fields(out, votes.row);
    print_families(out += '\t', votes, '\t', append_tsv_cell);
  }

  static void describe(Headings& headings, const RowNumbers& /*numbers*/) {
    const std::size_t row = headings.add_row("row", "id");
    headings.add({"votes", CellType::kInteger});
    headings.add({"families", CellType::kTexts});
    headings.add_shown(row);
  }

  static void add_line(FlatTable& table, const RowNumbers& /*numbers*/, const VoteRecord& votes) {
    std::string families;
    print_families(families, votes, '\0', [](std::string& out, std::string_view name) { out += name; });
    table.add(
        {row_cell(votes.row), std::int64_t{std::popcount(votes.families)}, text_cell(families += '\0')});
  }
};

struct LabelLines {
  using Record = LabelRecord;

  static Value label_of(const LabelRecord& record) {
    return record.label ? Value{std::int64_t{*record.label}} : Value{};
  }

  static void list_rows(Rows& out, const RowNumbers& /*numbers*/, const LabelRecord& record) {
    out.push_back(record.row);
  }

  static void print_json(std::string& out, const RowPrinter& rows, const LabelRecord& record) {
    rows.print_name(out, record.row);
    append_json_value(out += R"(,"label":)", label_of(record));
    append_decimal(out += R"(,"score":)", record.label ? record.score : NAN);
    rows.print_fields(out, record.row);
    out += '}';
  }

  static std::string tsv_header(const RowPrinter& rows) {
    return header_of("row\tid\tlabel\tscore", rows, {""});
  }

  static void print_tsv(std::string& out, const RowPrinter& rows, const LabelRecord& record) {
    rows.print_tsv(out, record.row);
    append_value(out += '\t', label_of(record));
    out += '\t';
    if (record.label) append_decimal(out, record.score);
    rows.print_tsv_fields(out, record.row);
  }

  static void describe(Headings& headings, const RowNumbers& /*numbers*/) {
    const std::size_t row = headings.add_row("row", "id");
    headings.add({"label", CellType::kInteger});
    headings.add({"score", CellType::kScore});
    headings.add_shown(row);
  }

  static void add_line(FlatTable& table, const RowNumbers& /*numbers*/, const LabelRecord& record) {
    table.add({row_cell(record.row), label_of(record), score_cell(record.label ? record.score : NAN)});
  }
};

template <typename Lines, typename Record = typename Lines::Record>
std::unique_ptr<Sink<Record>> open_lines(const OutputOptions& options) {
  const OutputFormat& format =
      kLineFormats.at(choose_output_format(kLineFormats, options.format, options.path));
  check_header(options.has_header, format);
  const auto make = [&format](const OutputOptions& given,
                              const OutputContext& context) -> std::unique_ptr<Sink<Record>> {
    if (const auto table = table_format(format)) {
      Headings headings{given.show, context};
      Lines::describe(headings, context.numbers);
      const auto add_line = [numbers = context.numbers](FlatTable& lines, const Record& record) {
        Lines::add_line(lines, numbers, record);
      };
      return std::make_unique<TableSink<Record>>(*table, given.path, std::move(headings), context, add_line);
    }
    const LineStyle<Record> style{format.name == kTsvOutput.name ? Lines::print_tsv : Lines::print_json,
                                  Lines::list_rows, given.has_header ? Lines::tsv_header : nullptr};
    return std::make_unique<LineWriter<Record>>(given, context, style);
  };
  return deferred_sink<Record>(options, make);
}

}  // namespace

std::vector<std::string> output_formats(std::type_identity<VoteRecord> /*record*/) {
  return names_of(kLineFormats);
}

std::unique_ptr<Sink<PairRecord>> open_output(const OutputOptions& options,
                                              std::type_identity<PairRecord> /*record*/) {
  return open_lines<PairLines<PairRecord>>(options);
}
std::unique_ptr<Sink<MatchRecord>> open_output(const OutputOptions& options,
                                               std::type_identity<MatchRecord> /*record*/) {
  return open_lines<PairLines<MatchRecord>>(options);
}
std::unique_ptr<Sink<DedupRecord>> open_output(const OutputOptions& options,
                                               std::type_identity<DedupRecord> /*record*/) {
  return open_lines<DedupLines>(options);
}
std::unique_ptr<Sink<ComponentRecord>> open_output(const OutputOptions& options,
                                                   std::type_identity<ComponentRecord> /*record*/) {
  return open_lines<ComponentLines>(options);
}
std::unique_ptr<Sink<VoteRecord>> open_output(const OutputOptions& options,
                                              std::type_identity<VoteRecord> /*record*/) {
  return open_lines<VoteLines>(options);
}
std::unique_ptr<Sink<LabelRecord>> open_label_lines(const OutputOptions& options) {
  return open_lines<LabelLines>(options);
}

}  // namespace hrxdb
