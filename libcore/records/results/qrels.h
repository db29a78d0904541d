// Reads relevance judgements, or "qrels": TREC's lines of four words, or a table such as BEIR's.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>

#include "io/input.h"

namespace hrxdb {

// The grade of each document that was judged for one query. From 1 up it is relevant.
using Grades = std::unordered_map<std::string, std::int64_t>;
// By query.
using Qrels = std::map<std::string, Grades>;

// Throws if there are none, or if a document has two different grades for one query.
Qrels read_qrels(std::unique_ptr<Input> input);

}  // namespace hrxdb
