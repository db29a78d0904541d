// Splits the wanted rows by row group, and reads the groups in parallel.
#include "columns/fetched_column.h"

#include <algorithm>

#include "formats/type_inference.h"
#include "store/row_groups.h"

namespace hrxdb {

FetchedColumn::FetchedColumn(Corpus corpus, std::string name, FoundColumn found, bool is_ids)
    : corpus_{std::move(corpus)}, name_{std::move(name)}, found_{std::move(found)}, is_ids_{is_ids} {
  needs_fetch_ =
      std::ranges::any_of(found_.parts, [this](const auto& part) { return part && is_fetched(*part); });
}

FetchedColumn FetchedColumn::of_ids(const Corpus& corpus) {
  FoundColumn found;
  for (const Segment& segment : corpus.impl().segments) found.parts.push_back(SegmentColumn::of_ids(segment));
  return {corpus, "id", std::move(found), true};
}

const SegmentColumn* FetchedColumn::part_of(const Segment& segment) const {
  const std::optional<SegmentColumn>& part = found_.parts[&segment - corpus_.impl().segments.data()];
  return part ? &*part : nullptr;
}

bool FetchedColumn::is_fetched(const SegmentColumn& part) const {
  return is_ids_ ? part.table_field().has_value() : part.stored() == nullptr;
}

void FetchedColumn::take_cells(std::span<const std::uint64_t> rows, const Parallel& parallel,
                               const std::function<void(Piece&)>& then) {
  // The last cursor is kept, so that a job that goes through the rows in order reads each group once.
  Piece last = pieces_.empty() ? Piece{} : std::move(pieces_.back());
  const std::uint64_t last_row = rows_.empty() ? 0 : rows_.back();
  pieces_.clear();
  rows_.clear();
  while (!rows.empty() && rows.front() < corpus_.rows()) {
    const RowGroup group = group_of(corpus_.impl(), rows.front());
    const std::span own = rows.first(std::ranges::lower_bound(rows, group.rows.end) - rows.begin());
    rows = rows.subspan(own.size());
    const SegmentColumn* part = part_of(*group.segment);
    if (part == nullptr || !is_fetched(*part)) continue;
    pieces_.push_back({group.segment, part, group.number, {rows_.size(), rows_.size() + own.size()}});
    if (group.rows.contains(last_row) && own.front() >= last_row)
      pieces_.back().cursor = std::move(last.cursor);
    rows_.insert(rows_.end(), own.begin(), own.end());
  }

  const auto take = [&](std::size_t i, unsigned /*thread*/) {
    Piece& piece = pieces_[i];
    if (const auto field = piece.column->table_field()) {
      std::vector<std::uint64_t> own(&rows_[piece.rows.begin], rows_.data() + piece.rows.end);
      for (std::uint64_t& row : own) row -= piece.segment->first_row;
      std::unique_ptr<CellCursor> cursor =
          piece.cursor ? std::move(piece.cursor) : piece.segment->table->read_column(*field, piece.group);
      piece.cells = cursor->take(own);
      if (i + 1 == pieces_.size()) piece.cursor = std::move(cursor);
    }
    then(piece);
  };
  if (pieces_.empty()) return;
  column_readers(parallel, {pieces_.front().segment, pieces_.back().segment + 1})
      .for_each(pieces_.size(), take);
}

void FetchedColumn::fetch(std::span<const std::uint64_t> rows, const Parallel& parallel) {
  if (!needs_fetch_) return;
  take_cells(rows, parallel, [this](Piece& piece) {
    std::string room;
    if (const auto cells = std::exchange(piece.cells, nullptr)) {
      return cells->for_each([&](const Datum& datum) {
        if (is_ids_) room = id_text(datum, piece.segment->name);
        piece.datums.push_back(is_ids_ ? Datum{DatumKind::kText, room} : datum);
      });
    }
    for (std::size_t i = piece.rows.begin; i < piece.rows.end; ++i) {
      piece.datums.push_back(piece.column->at(rows_[i] - piece.segment->first_row, room));
    }
  });
}

Value FetchedColumn::operator[](std::uint64_t row) const {
  if (row >= corpus_.rows()) return {};
  const Segment& segment = corpus_.impl().segment_of(row);
  const SegmentColumn* part = part_of(segment);
  if (part == nullptr) return {};
  if (part->stored() != nullptr) return (*part->stored())[row - segment.first_row];
  if (!is_fetched(*part)) {
    const std::string_view id = segment.id(row - segment.first_row);
    return id.empty() ? Value{} : Value{id};
  }
  const auto place = static_cast<std::size_t>(place_of(row));
  const Piece& piece =
      *std::ranges::partition_point(pieces_, [&](const Piece& other) { return other.rows.end <= place; });
  return value_as(is_ids_ ? ColumnType::kString : part->type(), piece.datums[place - piece.rows.begin]);
}

std::vector<TableSource> FetchedColumn::sources() const {
  std::vector<TableSource> sources;
  for (const Segment& segment : corpus_.impl().segments) {
    const SegmentColumn* part = part_of(segment);
    if (part == nullptr) continue;
    const std::optional<std::size_t> field = part->table_field();
    if (is_ids_ || !field) return {};
    sources.push_back({segment.table.get(), *field});
  }
  return sources;
}

std::vector<std::shared_ptr<const Cells>> FetchedColumn::fetch_cells(std::span<const std::uint64_t> rows,
                                                                     const Parallel& parallel) {
  take_cells(rows, parallel, [](Piece& /*piece*/) {});
  std::vector<std::shared_ptr<const Cells>> cells;
  cells.reserve(pieces_.size());
  for (Piece& piece : pieces_) cells.push_back(std::move(piece.cells));
  return cells;
}

std::int64_t FetchedColumn::place_of(std::uint64_t row) const {
  const auto found = std::ranges::lower_bound(rows_, row);
  return found != rows_.end() && *found == row ? found - rows_.begin() : -1;
}

void sort_for_fetch(std::vector<std::uint64_t>& rows) {
  if (!std::ranges::is_sorted(rows)) std::ranges::sort(rows);
  rows.erase(std::ranges::unique(rows).begin(), rows.end());
}

}  // namespace hrxdb
