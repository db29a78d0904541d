// The JSON and TSV lines of pairs, duplicates, components and votes.
#include "records/output/line_writer.h"

#include <array>
#include <bit>

#include "base/errors.h"
#include "base/printing.h"
#include "records/output/output_format.h"

namespace hrxdb {
namespace {

constexpr auto kFormats = std::to_array<OutputFormat>({{"jsonl", ".jsonl .ndjson .json"}, {"tsv", ".tsv"}});

void print_row(std::string& out, const RowPrinter& rows, std::uint64_t row, const RowKeys& keys = {}) {
  rows.print_name(out, row, keys);
  rows.print_fields(out, row, keys);
}

void print_json(std::string& out, const RowPrinter& rows, const PairRecord& pair) {
  print_row(out, rows, pair.a, {R"({"a":)", R"(,"a_id":)", R"(,"a_fields":)"});
  print_row(out, rows, pair.b, {R"(,"b":)", R"(,"b_id":)", R"(,"b_fields":)"});
  append_decimal(out += R"(,"score":)", pair.score);
  out += '}';
}

void print_tsv(std::string& out, const RowPrinter& rows, const PairRecord& pair) {
  rows.print_tsv(out, pair.a);
  rows.print_tsv(out += '\t', pair.b);
  append_decimal(out += '\t', pair.score);
}

void print_json(std::string& out, const RowPrinter& rows, const DedupRecord& record) {
  print_row(out, rows, record.row);
  out += record.twin ? R"(,"keep":false)" : R"(,"keep":true)";
  if (record.twin) {
    print_row(out, rows, record.twin->row, {R"(,"twin":)", R"(,"twin_id":)", R"(,"twin_fields":)"});
    append_decimal(out += R"(,"score":)", record.twin->score);
  }
  out += '}';
}

void print_tsv(std::string& out, const RowPrinter& rows, const DedupRecord& record) {
  rows.print_tsv(out, record.row);
  out += record.twin ? "\tfalse\t" : "\ttrue\t\t\t";
  if (!record.twin) return;
  rows.print_tsv(out, record.twin->row);
  append_decimal(out += '\t', record.twin->score);
}

void print_json(std::string& out, const RowPrinter& rows, const ComponentRecord& record) {
  print_row(out, rows, record.row);
  print_row(out, rows, record.component,
            {R"(,"component":)", R"(,"component_id":)", R"(,"component_fields":)"});
  out += '}';
}

void print_tsv(std::string& out, const RowPrinter& rows, const ComponentRecord& record) {
  rows.print_tsv(out, record.row);
  rows.print_tsv(out += '\t', record.component);
}

void print_families(std::string& out, const VoteRecord& votes, char separator,
                    void (*append)(std::string&, std::string_view)) {
  for (std::uint64_t families = votes.families; families != 0; families &= families - 1) {
    append(out, votes.names[std::countr_zero(families)]);
    if (!std::has_single_bit(families)) out += separator;
  }
}

void print_json(std::string& out, const RowPrinter& rows, const VoteRecord& votes) {
  rows.print_name(out, votes.row);
  append_integer(out += R"(,"votes":)", std::popcount(votes.families));
  print_families(out += R"(,"families":[)", votes, ',', append_json_string);
  rows.print_fields(out += ']', votes.row);
  out += '}';
}

void print_tsv(std::string& out, const RowPrinter& rows, const VoteRecord& votes) {
  rows.print_tsv(out, votes.row);
  append_integer(out += '\t', std::popcount(votes.families));
  print_families(out += '\t', votes, '\t', append_tsv_cell);
}

template <typename Record>
std::unique_ptr<Sink<Record>> open_lines(const OutputOptions& options) {
  const bool is_tsv = kFormats.at(choose_output_format(kFormats, options.format, options.path)).name == "tsv";
  if (is_tsv && !options.show.empty()) throw usage_error("`show` needs jsonl, but the format is tsv");
  using Print = typename LineWriter<Record>::Print;
  const Print print = is_tsv ? Print{print_tsv} : Print{print_json};
  return deferred_sink<Record>(options, [print](const auto&... arguments) {
    return std::make_unique<LineWriter<Record>>(arguments..., print);
  });
}

}  // namespace

RowPrinter::RowPrinter(const OutputOptions& options, const OutputContext& context)
    : corpus_{context.corpus},
      row_offset_{context.row_offset},
      fields_{columns_named(corpus_, options.show)} {}

void RowPrinter::print_name(std::string& out, std::uint64_t row, const RowKeys& keys) const {
  append_integer(out += keys.row, row + row_offset_);
  // A row that a query asks to have scored may be another shard's.
  if (!corpus_.has_ids() || row >= corpus_.rows()) return;
  if (const auto id = corpus_.id(row)) append_json_string(out += keys.id, *id);
}

void RowPrinter::print_fields(std::string& out, std::uint64_t row, const RowKeys& keys) const {
  if (fields_.empty()) return;
  out += keys.fields;
  for (const Column& column : fields_) {
    append_json_string(out += &column == &fields_.front() ? '{' : ',', column.name());
    append_json_value(out += ':', column[row]);
  }
  out += '}';
}

void RowPrinter::print_tsv(std::string& out, std::uint64_t row) const {
  append_integer(out, row + row_offset_);
  out += '\t';
  corpus_.has_ids() ? append_tsv_cell(out, corpus_.id(row).value_or(""))
                    : append_integer(out, row + row_offset_);
}

std::vector<std::string> output_formats(std::type_identity<VoteRecord> /*record*/) {
  return names_of(kFormats);
}

std::unique_ptr<Sink<PairRecord>> open_output(const OutputOptions& options,
                                              std::type_identity<PairRecord> /*record*/) {
  return open_lines<PairRecord>(options);
}
std::unique_ptr<Sink<DedupRecord>> open_output(const OutputOptions& options,
                                               std::type_identity<DedupRecord> /*record*/) {
  return open_lines<DedupRecord>(options);
}
std::unique_ptr<Sink<ComponentRecord>> open_output(const OutputOptions& options,
                                                   std::type_identity<ComponentRecord> /*record*/) {
  return open_lines<ComponentRecord>(options);
}
std::unique_ptr<Sink<VoteRecord>> open_output(const OutputOptions& options,
                                              std::type_identity<VoteRecord> /*record*/) {
  return open_lines<VoteRecord>(options);
}

}  // namespace hrxdb
