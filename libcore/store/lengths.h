// Makes documents of a corpus's plain rows, given how many vectors each document has.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "store/corpus_impl.h"

namespace hrxdb {

// Reads a list of lengths in any form that a list of rows may have.
std::vector<std::uint32_t> read_lengths(const std::string& path);

// Groups the rows of a corpus that has no tables. Its ids and fields are those of single vectors, and are
// dropped. `source` names the lengths in messages. Throws unless they add up to each file's rows.
void group_by_lengths(Corpus::Impl& corpus, std::span<const std::uint32_t> lengths,
                      const std::string& source);

// Makes a segment's rows into documents, which lie at these places among them.
void set_document_ranges(Segment& segment, std::vector<RowRange> ranges);

// Throws if a document has no vectors, unless the corpus skips bad rows.
void refuse_empty_documents(const Corpus::Impl& corpus);

}  // namespace hrxdb
