// Chooses an output format by its name or by the suffix of the output file.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/tables/table_writer.h"

namespace hrxdb {

struct OutputFormat {
  std::string_view name;
  std::string_view suffixes;  // Lower case, with dots, separated by spaces.
  bool may_be_compressed = false;
};

// The formats that several kinds of record have. The first three are those of a FlatTable.
inline constexpr OutputFormat kCsvOutput{"csv", ".csv", true};
inline constexpr OutputFormat kParquetOutput{"parquet", ".parquet .pq"};
inline constexpr OutputFormat kArrowOutput{"arrow", ".arrow .feather .ipc"};
inline constexpr OutputFormat kJsonlOutput{"jsonl", ".jsonl .ndjson .json", true};
inline constexpr OutputFormat kTsvOutput{"tsv", ".tsv", true};

// Returns nothing if the format is not that of a FlatTable.
std::optional<TableFormat> table_format(const OutputFormat& format);
// The same for the format that a path's suffix names.
std::optional<TableFormat> table_format_of(const std::string& path);

std::vector<std::string> names_of(std::span<const OutputFormat> formats);

// The index of the format called `name` or, if that is empty, of the one with the path's suffix.
// A path with no suffix gets `fallback`. Anything else is a usage error. A last suffix of ".gz" or ".zst" is
// passed over.
std::size_t choose_output_format(std::span<const OutputFormat> formats, const std::string& name,
                                 const std::string& path, std::size_t fallback = 0);

// For an output whose format has the suffix `own`. Throws if the path has that of another format.
void refuse_known_suffix(const std::string& role, const std::string& path, std::string_view own,
                         const std::string& hint);

// Throws if a header is asked for, and the format can have none.
void check_header(bool has_header, const OutputFormat& format);

// The path's last suffix, in lower case and with the dot. Unlike Input::suffix(), it does not skip ".gz".
std::string output_suffix(const std::string& path);

// Whether two output paths refer to the same file.
bool same_place(const std::string& a, const std::string& b);

}  // namespace hrxdb
