#include "records/output/vote_writer.h"

#include <bit>
#include <utility>

#include "base/errors.h"
#include "base/printing.h"
#include "records/output/json_results.h"
#include "records/output/line_formats.h"

namespace hrxdb {
namespace {

bool is_tsv(const ResultOptions& options) {
  const bool tsv = chooses_tsv(options);
  if (tsv && !options.shown_columns.empty()) throw usage_error("`show` needs jsonl, but the format is tsv");
  return tsv;
}

}  // namespace

std::vector<std::string> vote_formats() { return names_of(kLineFormats); }

void check_vote_options(const ResultOptions& options) { is_tsv(options); }

VoteWriter::VoteWriter(const ResultOptions& options, Corpus corpus, std::span<const std::string> families)
    : corpus_{std::move(corpus)},
      row_offset_{options.row_offset},
      is_tsv_{is_tsv(options)},
      file_{options.path, OutputFile::Content::kText} {
  for (const std::string& name : families) {
    (is_tsv_ ? append_tsv_cell : append_json_string)(families_.emplace_back(), name);
  }
  fields_ = columns_named(corpus_, options.shown_columns);
}

void VoteWriter::write(std::span<const kernels::Votes> rows) {
  for (const kernels::Votes& votes : rows) {
    line_.clear();
    is_tsv_ ? print_tsv(votes) : print_jsonl(votes);
    file_.write(line_ += '\n');
  }
  file_.flush();
}

void VoteWriter::print_jsonl(const kernels::Votes& votes) {
  append_integer(line_ += R"({"row":)", votes.row + row_offset_);
  if (const auto id = corpus_.id(votes.row)) append_json_string(line_ += R"(,"id":)", *id);
  append_integer(line_ += R"(,"votes":)", std::popcount(votes.families));
  line_ += R"(,"families":[)";
  print_families(votes.families, ',');
  line_ += ']';
  if (!fields_.empty()) append_json_fields(line_ += R"(,"fields":)", fields_, votes.row);
  line_ += '}';
}

void VoteWriter::print_tsv(const kernels::Votes& votes) {
  append_tsv_row(line_, corpus_, votes.row, row_offset_);
  append_integer(line_ += '\t', std::popcount(votes.families));
  line_ += '\t';
  print_families(votes.families, '\t');
}

void VoteWriter::print_families(std::uint64_t families, char separator) {
  for (; families != 0; families &= families - 1) {
    line_ += families_[std::countr_zero(families)];
    if (!std::has_single_bit(families)) line_ += separator;
  }
}

}  // namespace hrxdb
