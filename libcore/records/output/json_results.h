// Prints the JSON line of a query's answer.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "records/output/row_printer.h"

namespace hrxdb {

class JsonResults {
 public:
  // The caller has `rows` fetch the hits before they are printed.
  JsonResults(const RowPrinter& rows, const OutputOptions& options, const OutputContext& context);

  // Prints hits [begin, end) of the answer. The start of the line comes with its first hit, and the end of
  // the line with its last.
  void print(std::string& out, const Answer& answer, std::size_t begin, std::size_t end) const;

 private:
  // Takes the id and columns from `labels`, or from the corpus if that is null.
  void print_hit(std::string& out, std::span<const Hit> hits, std::size_t index,
                 const LabelledHits* labels) const;
  void print_ending(std::string& out, const Answer& answer) const;
  void print_part(std::string& out, const Answer& answer) const;

  const RowPrinter& rows_;
  std::uint64_t corpus_rows_;
  std::uint64_t k_;
  std::string part_;   // The JSON of "part" up to the value of k. Empty unless OutputContext::is_part.
  std::string whole_;  // The keys of "part" that describe the whole corpus. Empty if there is a row offset.
  bool self_first_;
  std::uint64_t digest_ = 0;  // A hash of the options that all parts must share.
};

}  // namespace hrxdb
