#include "records/output/line_formats.h"

#include "base/printing.h"

namespace hrxdb {

bool chooses_tsv(const ResultOptions& options) {
  return kLineFormats.at(choose_output_format(kLineFormats, options.format, options.path)).name == "tsv";
}

void append_tsv_row(std::string& out, const Corpus& corpus, std::uint64_t row, std::uint64_t row_offset) {
  append_integer(out, row + row_offset);
  out += '\t';
  // Among ids, a number could be taken for another row's.
  corpus.has_ids() ? append_tsv_cell(out, corpus.id(row).value_or(""))
                   : append_integer(out, row + row_offset);
}

}  // namespace hrxdb
