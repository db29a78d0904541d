// Declares the writers of search results. result_text.cpp has JSON Lines, TSV and TREC, and result_matrix.cpp
// has the binary formats.
#pragma once

#include <cstdint>
#include <memory>

#include "records/output/file_output.h"

namespace hrxdb {

enum class ResultFormat : std::uint8_t { kJsonl, kTsv, kTrec, kNpy, kIvecs, kIbin, kBigann };

// Throws if the output format is a matrix and k is too large to be its number of columns.
void check_matrix_width(const OutputOptions& options, std::uint64_t k);

std::unique_ptr<Sink<Answer>> make_text_writer(ResultFormat format, const OutputOptions& options,
                                               const OutputContext& context);
std::unique_ptr<Sink<Answer>> make_matrix_writer(ResultFormat format, const OutputOptions& options,
                                                 const OutputContext& context);

// Warns that the format cannot show an answer's scored rows. Clears `handler`, so that it warns only once.
void warn_of_scored_rows(const Answer& answer, WarningHandler& handler);

}  // namespace hrxdb
