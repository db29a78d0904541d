// What graphs and votes share: lines that are about rows, and not the results of a search.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "hrxdb/corpus.h"
#include "records/output/output_format.h"
#include "records/output/result_writer.h"

namespace hrxdb {

inline constexpr auto kLineFormats =
    std::to_array<OutputFormat>({{"jsonl", ".jsonl .ndjson .json"}, {"tsv", ".tsv"}});

// Which of the two the options choose. Any other format is a usage error.
bool chooses_tsv(const ResultOptions& options);

// Two cells: the row's number plus `row_offset`, and its id or else that number again.
void append_tsv_row(std::string& out, const Corpus& corpus, std::uint64_t row, std::uint64_t row_offset);

}  // namespace hrxdb
