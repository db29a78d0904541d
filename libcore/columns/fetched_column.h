// A column of which only the rows that are printed are read. A table can be read only from the start of a row
// group, so a writer fetches the rows of many lines at once, and then looks each of them up.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "columns/found_column.h"
#include "formats/tables/table_writer.h"

namespace hrxdb {

class FetchedColumn {
 public:
  // Throws as find_column() does.
  FetchedColumn(const Corpus& corpus, const std::string& name)
      : FetchedColumn{corpus, name, find_column(corpus, name)} {}
  // The ids, as strings.
  static FetchedColumn of_ids(const Corpus& corpus);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] ColumnType type() const { return found_.type; }
  // False if every row can be looked up without fetch().
  [[nodiscard]] bool needs_fetch() const { return needs_fetch_; }

  // The rows must rise. Those past the last of the corpus are null.
  void fetch(std::span<const std::uint64_t> rows, const Parallel& parallel);
  // For a row of the last fetch(). Any thread may call it.
  [[nodiscard]] Value operator[](std::uint64_t row) const;

  // If only tables have the column, their fields. It can then be passed on in their own type, with the next
  // two.
  [[nodiscard]] std::vector<TableSource> sources() const;
  [[nodiscard]] std::vector<std::shared_ptr<const Cells>> fetch_cells(std::span<const std::uint64_t> rows,
                                                                      const Parallel& parallel);
  // Where a row is in the cells of the last fetch_cells(), or -1 if it has none.
  [[nodiscard]] std::int64_t place_of(std::uint64_t row) const;

 private:
  // The fetched rows that lie in one row group.
  struct Piece {
    const Segment* segment = nullptr;
    const SegmentColumn* column = nullptr;
    std::size_t group = 0;
    Slice rows;  // In rows_.
    std::unique_ptr<CellCursor> cursor;
    std::shared_ptr<const Cells> cells;
    DatumList datums;
  };

  FetchedColumn(Corpus corpus, std::string name, FoundColumn found, bool is_ids = false);

  [[nodiscard]] const SegmentColumn* part_of(const Segment& segment) const;
  [[nodiscard]] bool is_fetched(const SegmentColumn& part) const;
  void take_cells(std::span<const std::uint64_t> rows, const Parallel& parallel,
                  const std::function<void(Piece&)>& then);

  Corpus corpus_;
  std::string name_;
  FoundColumn found_;
  bool is_ids_;
  bool needs_fetch_ = false;
  std::vector<std::uint64_t> rows_;
  std::vector<Piece> pieces_;
};

// Sorts the rows and drops repeats, as fetch() needs.
void sort_for_fetch(std::vector<std::uint64_t>& rows);

}  // namespace hrxdb
