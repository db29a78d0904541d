// The columns of a corpus, and the rules that are made from them. They are the fields of its files besides
// the vector, the keys of `key=value` folders, and "id".
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "hrxdb/corpus.h"
#include "hrxdb/export.h"
#include "hrxdb/row_set.h"
#include "hrxdb/rules.h"

namespace hrxdb {

// One column of a corpus, which it keeps alive. It is null in the rows of a file that lacks it.
class HRXDB_API Column {
 public:
  // Throws if no file has it, or if two give it different types, other than integer and float.
  Column(Corpus corpus, std::string_view name);

  [[nodiscard]] const std::string& name() const { return name_; }
  // kFloat if some files hold integers and others floats.
  [[nodiscard]] ColumnType type() const { return type_; }

  // The value as its own file holds it, so a column of type kFloat may give an integer.
  // The first call for a file reads the file's whole column. A string is valid while any copy of the corpus
  // lives.
  [[nodiscard]] Value operator[](std::uint64_t row) const;

  // Rows with equal values form a group, and so do the nulls. Groups are numbered from 0, without gaps, in
  // the order of their first rows.
  [[nodiscard]] Groups groups() const;

 private:
  Corpus corpus_;
  std::string name_;
  ColumnType type_;
};

// The columns of a corpus, in the order in which its files have them.
HRXDB_API std::vector<std::string> column_names(const Corpus& corpus);
// Each of the named columns once. "*" stands for them all.
HRXDB_API std::vector<Column> columns_named(const Corpus& corpus, const std::vector<std::string>& names);

// The rows for which a condition in the language of `where` is true: `year >= 2020 and lang in ("en", "de")`.
// `threads` is 0 for as many as the process may use.
HRXDB_API RowSet rows_passing(const Corpus& corpus, std::string_view condition, unsigned threads = 0);
// All the other rows, for SearchOptions::excluded.
HRXDB_API RowSet rows_failing(const Corpus& corpus, std::string_view condition, unsigned threads = 0);

}  // namespace hrxdb
