// One column of one file of a corpus, wherever its values lie. Finding it reads nothing of a table.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/thread_pool.h"
#include "store/corpus_impl.h"
#include "store/stored_column.h"

namespace hrxdb {

class SegmentColumn {
 public:
  // A name is tried as a field of the file, as a partition key, as "id", and as a path into a JSON object,
  // such as "meta.year". The segment must outlive the result.
  static std::optional<SegmentColumn> find(const Segment& segment, const std::string& name);
  // The ids, as the file types them.
  static std::optional<SegmentColumn> of_ids(const Segment& segment);
  // Appends the names that "*" stands for, unless they are there already.
  static void list(const Segment& segment, std::vector<std::string>& names);

  [[nodiscard]] ColumnType type() const { return type_; }
  // The type of such a column is arbitrary, so it need not match the column's type in other files.
  [[nodiscard]] bool is_all_null() const { return is_all_null_; }

  // The values are in one of three places: stored(), a field of the segment's table, or else at().
  [[nodiscard]] const StoredColumn* stored() const { return stored_; }
  [[nodiscard]] std::optional<std::size_t> table_field() const { return table_field_; }
  // The text may be put in `room`.
  [[nodiscard]] Datum at(std::uint64_t row, std::string& room) const { return at_(row, room); }

  // Runs of rows as columns of their own, which last only for the call.
  using RunVisitor = std::function<void(std::uint64_t first_row, const StoredColumn& run)>;
  // Visits all the rows, in any order and on any threads.
  void scan(const Parallel& parallel, const RunVisitor& visit) const;
  // Visits one run of the first few rows.
  void sample(const RunVisitor& visit) const;
  // If a partition key gives all rows one value, visits a run of one row that has it. Returns whether it did.
  bool visit_constant(const RunVisitor& visit) const;
  // All the rows. It is kept for as long as the corpus.
  [[nodiscard]] const StoredColumn& whole() const;

 private:
  using DatumAt = std::function<Datum(std::uint64_t row, std::string& room)>;

  SegmentColumn(const Segment& segment, std::string name) : segment_{&segment}, name_{std::move(name)} {}

  bool find_own();
  bool find_key();
  bool find_member();
  void use_field(std::size_t field);
  bool use_parsed(const DatumAt& at);
  [[nodiscard]] Value value_of(const Datum& datum) const;
  // Visits the values of one row group of a table, or of all rows of another file, until it is told to stop.
  void for_each(std::size_t group, const DatumVisitor& visit,
                const std::function<bool()>& is_done = {}) const;
  [[nodiscard]] std::size_t group_count() const;

  const Segment* segment_;
  std::string name_;
  ColumnType type_ = ColumnType::kString;
  bool is_all_null_ = false;
  const StoredColumn* stored_ = nullptr;
  std::optional<std::size_t> table_field_;
  DatumAt at_;
};

// Some threads of `parallel`: as many as may each read a column of any of these tables, in modest memory.
Parallel column_readers(const Parallel& parallel, std::span<const Segment> segments);

}  // namespace hrxdb
