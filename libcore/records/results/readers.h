// The readers of search results for each format. open_results() chooses among them.
#pragma once

#include <memory>

#include "records/results/result_reader.h"

namespace hrxdb {

std::unique_ptr<ResultReader> read_jsonl_results(std::unique_ptr<Input> input);
// Parquet, Arrow or CSV, with a line for each hit.
std::unique_ptr<ResultReader> read_table_results(std::unique_ptr<Input> input);
// npy, ivecs, ibin, bigann or HDF5.
std::unique_ptr<ResultReader> read_matrix_results(std::unique_ptr<Input> input,
                                                  std::unique_ptr<Input> scores);

}  // namespace hrxdb
