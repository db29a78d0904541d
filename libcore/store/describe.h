// What one file holds, for people and scripts to look at.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "formats/hrx/layout.h"
#include "hrxdb/corpus.h"
#include "hrxdb/types.h"
#include "io/input.h"
#include "kernels/contract/hash_index.h"

namespace hrxdb {

struct ColumnDescription {
  std::string name;
  ColumnType type = ColumnType::kString;
  std::uint64_t nulls = 0;
};

struct FileDescription {
  std::string name;
  std::string format;
  std::uint64_t rows = 0;
  std::uint32_t dims = 0;
  DType dtype = DType::kF16;  // As the values are searched.
  bool has_ids = false;
  bool in_place = false;  // A search maps the file, instead of parsing it.
  // Each is known only if it took no extra reading to tell, or the file was verified.
  std::optional<std::uint64_t> bad_rows;
  std::optional<std::uint64_t> zero_rows;

  std::map<std::string, std::uint64_t> bytes;  // By purpose. Those of an .hrx file add up to its size.

  // For .hrx files.
  std::optional<hrx::Header> header;
  std::vector<hrx::Section> sections;
  std::vector<unsigned> sketch_bits;
  std::vector<ColumnDescription> columns;
  std::uint64_t id_slots = 0;  // 0 if there is no id index.
  kernels::HashReport id_report;
};

// Reads no more than a search would at its start. `verify` reads everything, and throws at a wrong
// checksum or, unless the options or the file allow them, at a bad row.
FileDescription describe_file(std::unique_ptr<Input> input, const ReadOptions& options, bool verify);

}  // namespace hrxdb
