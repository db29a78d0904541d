// The JSON line of a query's answer.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "hrxdb/column.h"
#include "records/output/result_sink.h"

namespace hrxdb {

// The row's values, as an object with the columns' names as keys. There is at least one column.
void append_json_fields(std::string& out, std::span<const Column> columns, std::uint64_t row);

class JsonResults {
 public:
  // Throws if the corpus lacks a column that the options name.
  JsonResults(const ResultOptions& options, const Corpus& corpus, const SearchOptions& search);

  // Prints hits [begin, end) of the answer, with the start of the line or its end if they reach that far.
  void print(std::string& out, const Answer& answer, std::size_t begin, std::size_t end) const;

 private:
  // `labels` may be null.
  void print_hit(std::string& out, std::span<const Hit> hits, std::size_t index,
                 const LabelledHits* labels) const;
  void print_columns(std::string& out, std::uint64_t row) const;
  void print_ending(std::string& out, const Answer& answer) const;
  void print_part(std::string& out, const Answer& answer) const;

  Corpus corpus_;
  std::uint64_t corpus_rows_;
  bool has_ids_;
  std::uint64_t row_offset_;
  std::uint64_t k_;
  std::string part_;   // Up to the value of its k, or empty.
  std::string whole_;  // Its keys that describe the whole corpus, unless that is a later shard.
  bool self_first_;
  std::uint64_t digest_ = 0;  // Of the options that parts must share.
  std::optional<Column> group_;
  std::vector<Column> fields_;
};

}  // namespace hrxdb
