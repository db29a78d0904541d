// The command line of hrxdb-column.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cli/tool.h"
#include "hrxdb/searcher.h"
#include "kernels/cpu/predicate.h"
#include "records/output/result_writer.h"

namespace hrxdb::column {

struct Test {
  kernels::Comparison comparison;
  kernels::Number number;
};

struct Args {
  explicit Args(cli::Tool& tool);

  // The files after the operation's name, or else stdin.
  [[nodiscard]] std::vector<std::string> paths() const;
  // Throws if options or files are missing, or get in each other's way.
  void check(const cli::Tool& tool) const;

  std::vector<std::string> operands;

  std::vector<Test> tests;
  std::string mask_path;
  bool positions = false;
  bool exclusive = false;
  bool descending = false;
  unsigned key_bits = 64;
  std::vector<std::string> value_paths;
  std::uint32_t bins = 0;
  std::vector<kernels::Number> edges;
  std::string by_path;
  bool normalize = false;

  std::vector<std::string> right_paths;
  std::vector<std::uint64_t> first_rows;
  std::uint64_t capacity = 0;
  bool stats = false;

  std::uint64_t k = SearchOptions{}.k;
  ReadOptions read;
  DeviceOptions device;
  ResultOptions output;
  std::string keys_path;
};

inline constexpr std::uint32_t kMaxBins = 1U << 28;

}  // namespace hrxdb::column
