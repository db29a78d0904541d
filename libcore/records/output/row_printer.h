// Prints what a line of JSON or TSV says about a row of the corpus: its number, its id and its columns.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "columns/fetched_column.h"
#include "records/output/file_output.h"

namespace hrxdb {

// The JSON text that comes before a row's number, before its id and before its columns.
struct RowKeys {
  std::string_view row = R"({"row":)";
  std::string_view id = R"(,"id":)";
  std::string_view fields = R"(,"fields":)";
};

// Any thread may call the const methods, for the rows of the last fetch().
class RowPrinter {
 public:
  // Throws if the corpus lacks a column that `show` or the context names.
  RowPrinter(const std::vector<std::string>& show, const OutputContext& context);

  // If this is false, there is no need to call fetch().
  [[nodiscard]] bool needs_fetch() const;
  // The rows may be in any order, and repeat.
  void fetch(std::vector<std::uint64_t> rows);

  [[nodiscard]] const RowNumbers& numbers() const { return numbers_; }
  [[nodiscard]] bool has_fields() const { return !fields_.empty(); }
  // Empty if it has none.
  [[nodiscard]] std::string_view id(std::uint64_t row) const;
  // The column that the hits are grouped by, if any.
  [[nodiscard]] const std::optional<FetchedColumn>& group() const { return group_; }

  // Prints the row's number and, if it has one, its id.
  void print_name(std::string& out, std::uint64_t row, const RowKeys& keys = {}) const;
  // Prints the columns that `show` names, if any, as a JSON object.
  void print_fields(std::string& out, std::uint64_t row, const RowKeys& keys = {}) const;
  // Prints two cells: the row's number and its id. The number replaces the id only if the corpus has no ids
  // at all; otherwise it could be mistaken for another row's id.
  void print_tsv(std::string& out, std::uint64_t row) const;
  // These print a tab and a cell for each column that `show` names. Without a row, the cells are empty.
  void print_tsv_fields(std::string& out, std::optional<std::uint64_t> row) const;
  void print_tsv_headings(std::string& out, std::string_view prefix = {}) const;

 private:
  bool has_ids_;
  RowNumbers numbers_;
  Parallel parallel_;
  FetchedColumn ids_;
  std::optional<FetchedColumn> group_;
  std::vector<FetchedColumn> fields_;
};

}  // namespace hrxdb
