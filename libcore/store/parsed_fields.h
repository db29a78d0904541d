// The fields of the rows of text files, such as JSON Lines and CSV. Parsing a file again would cost as much
// as the first time, so they are all kept as text, and become a typed column only if a job asks for one.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "formats/reader.h"
#include "io/spill_buffer.h"

namespace hrxdb {

// All the text files of a corpus share one, in which their rows are numbered in turn.
class ParsedFields {
 public:
  // Adds a chunk's rows. It must have lines.
  void add(const RowChunk& chunk);
  // Call after the last add(), and before the methods that take a row.
  void finish();

  [[nodiscard]] std::uint64_t rows() const { return starts_.size() / sizeof(std::uint64_t); }
  // In the order in which they first occur.
  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }
  [[nodiscard]] std::optional<std::uint32_t> find(std::string_view name) const;

  [[nodiscard]] Datum at(std::uint64_t row, std::uint32_t field) const;
  // The line of its file on which the row starts.
  [[nodiscard]] std::uint64_t line(std::uint64_t row) const;

 private:
  [[nodiscard]] std::string_view record(std::uint64_t row) const;

  std::vector<std::string> names_;
  std::unordered_map<std::string, std::uint32_t> numbers_;
  SpillBuffer records_{std::size_t{4} << 20};
  SpillBuffer starts_{std::size_t{1} << 20};
  std::string_view record_bytes_;
  std::span<const std::uint64_t> record_starts_;
};

}  // namespace hrxdb
