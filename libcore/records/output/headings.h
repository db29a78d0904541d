// Describes the columns of a FlatTable, and which cell of a line each one comes from.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "columns/fetched_column.h"
#include "records/output/file_output.h"

namespace hrxdb {

// Whether a column is left out if its cell is null in every line.
enum class Presence : bool { kAlways, kIfUsed };

struct Heading {
  enum class Source : std::uint8_t {
    kCell,       // The cell itself.
    kRowNumber,  // The cell is a row of the corpus, and this is its number.
    kColumn,     // The cell is a row of the corpus, and this is its value in `fetched`.
    kMembers,    // The cell is a JSON object. It stands for one column of the kind kMember for each key.
    kMember,
  };

  OutputColumn column;
  Source source = Source::kCell;
  std::size_t cell = 0;
  Presence presence = Presence::kAlways;
  std::shared_ptr<FetchedColumn> fetched;
  // For a column of the user's: its name is this prefix and then its own name.
  std::string prefix;
  std::optional<std::string> own_name;
  ColumnType member_type = ColumnType::kString;
};

CellType cell_type(ColumnType type);

// The first four methods each describe the next cell of a line.
class Headings {
 public:
  // The methods throw if the corpus lacks a column that is named.
  Headings(const std::vector<std::string>& show, const OutputContext& context);

  void add(OutputColumn column, Presence presence = Presence::kAlways);
  // Adds the row's number and, if the corpus has ids, its id. Returns the cell.
  std::size_t add_row(const std::string& name, const std::string& id_name,
                      Presence presence = Presence::kAlways);
  void add_members(const std::string& prefix);
  void skip_cell() { ++cells; }

  // These add further columns for the row in an earlier cell: one of the corpus's, or all that are shown.
  void add_column(std::size_t cell, const std::string& name, const std::string& column);
  void add_shown(std::size_t cell, const std::string& prefix = {}, Presence presence = Presence::kAlways);

  std::vector<Heading> all;
  std::size_t cells = 0;

 private:
  Heading& add_fetched(std::size_t cell, const std::string& name, FetchedColumn column, Presence presence);

  Corpus corpus_;
  std::vector<std::string> shown_;
  bool shows_ids_ = false;  // Whether "id" is shown, which then takes the place of the ids as strings.
};

}  // namespace hrxdb
