// Operations on plain arrays of numbers in files, such as sort, histogram, join and top-k. hrxdb-column(1)
// describes each operation and each option.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "hrxdb/device_options.h"
#include "hrxdb/export.h"
#include "hrxdb/job.h"
#include "hrxdb/output.h"
#include "hrxdb/read_options.h"

namespace hrxdb {

inline constexpr std::uint32_t kMaxHistogramBins = 1U << 28;

struct ValueTest {
  enum class Relation : std::uint8_t { kEqual, kNotEqual, kLess, kLessOrEqual, kGreater, kGreaterOrEqual };

  Relation relation = Relation::kEqual;
  long double number = 0;  // It holds every 64-bit integer and every FP64 value exactly.
};

struct ArrayOptions {
  std::vector<std::string> paths;  // One file, or several for a join. "-" is standard input.

  std::vector<ValueTest> tests;
  std::string mask_path;
  bool positions = false;
  bool exclusive = false;
  bool descending = false;
  std::optional<unsigned> key_bits;
  std::vector<std::string> value_paths;
  std::uint32_t bins = 0;
  std::vector<long double> edges;
  std::string by_path;
  bool normalize = false;
  std::vector<std::string> right_paths;
  std::vector<std::uint64_t> first_rows;
  std::uint64_t capacity = 0;
  std::uint64_t k = 10;

  ReadOptions read;  // For the matrix of topk and fwht.
  DeviceOptions device;
  OutputOptions output;
  std::string keys_path;
};

// Reads a number as those operations do: exactly if it is a 64-bit integer, and otherwise as FP64.
HRXDB_API std::optional<long double> parse_array_number(std::string_view text);

// Runs the operation of that name. For a join, it returns the statistics of the hash table as a line of JSON.
HRXDB_API std::string run_array_operation(std::string_view name, const ArrayOptions& options,
                                          const JobControl& control = {});

}  // namespace hrxdb
