// Declares the writers of search results. result_text.cpp has JSON Lines, TSV and TREC, result_table.cpp has
// Parquet, Arrow and CSV, and result_matrix.cpp has the matrices.
#pragma once

#include <cstdint>
#include <memory>

#include "formats/tables/table_writer.h"
#include "records/output/file_output.h"

namespace hrxdb {

enum class ResultFormat : std::uint8_t {
  kJsonl,
  kTsv,
  kTrec,
  kCsv,
  kParquet,
  kArrow,
  kNpy,
  kIvecs,
  kIbin,
  kBigann
};

// Throws if the output format is a matrix and k is too large to be its number of columns.
void check_matrix_width(const OutputOptions& options, std::uint64_t k);
// Throws if the output format has no room for columns, which `option` asks for.
void check_room_for_columns(const OutputOptions& options, const char* option);

std::unique_ptr<Sink<Answer>> make_table_writer(TableFormat format, const OutputOptions& options,
                                                const OutputContext& context);
std::unique_ptr<Sink<Answer>> make_text_writer(ResultFormat format, const OutputOptions& options,
                                               const OutputContext& context);
std::unique_ptr<Sink<Answer>> make_matrix_writer(ResultFormat format, const OutputOptions& options,
                                                 const OutputContext& context);

// Warns that the format cannot show an answer's scored rows. Clears `handler`, so that it warns only once.
void warn_of_scored_rows(const Answer& answer, WarningHandler& handler);

}  // namespace hrxdb
