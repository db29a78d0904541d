// Reads documents, which are rows of several vectors, from the arrays that hold their vectors.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "formats/reader.h"

namespace hrxdb {

// Worded to follow "row 7 ", as in BadRow.
inline constexpr const char* kNoVectorsProblem = "has no vectors";
std::string too_many_vectors_problem(std::uint64_t count);
// For a document that was read as a plain row.
std::string several_vectors_problem(std::uint64_t count);
// For a document whose vector number `index` is not as long as those before it.
std::string mixed_widths_problem(std::size_t index, std::size_t width, std::size_t earlier_width);

// Where the documents are among vectors that are padded with zero vectors to `length` for each document.
std::vector<RowRange> unpadded_ranges(const RowBlock& vectors, std::uint32_t length);

// Makes a document of each row of `matrices`, which holds vectors of `dims` values one after another.
std::unique_ptr<Reader> read_padded_documents(std::unique_ptr<Reader> matrices, std::uint32_t dims);

// A reader of documents that are in memory already. `rows.owner` must keep them alive.
std::unique_ptr<Reader> read_mapped_documents(MappedRows rows);

// The error for a file that was to hold documents, but has one vector in each row.
Error plain_rows_error(const std::string& name, const ReadRequest& request);
// The error for a file whose rows are not of the same kind as those of the files before it.
Error mixed_rows_error(const std::string& name, bool has_documents);

}  // namespace hrxdb
