// The best columns of each row of a file of scores.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "backend/selector.h"
#include "hrxdb/corpus.h"
#include "records/output/result_writer.h"

namespace hrxdb::jobs {

struct TopKOptions {
  std::string path;
  ReadOptions read;
  std::uint64_t k = SearchOptions{}.k;
  ResultOptions output;
};

// Writes a row of the matrix as a query, and its columns as that query's rows. Holds a batch at a time.
void write_top_k(const TopKOptions& options, backend::Selector& selector);

// Appends the hits that one row's keys stand for.
void append_hits(std::span<const kernels::Key> keys, std::vector<Hit>& hits);

}  // namespace hrxdb::jobs
