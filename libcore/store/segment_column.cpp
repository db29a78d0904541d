// Looks for a column among a file's sources, infers its type if the file states none, and reads it.
#include "store/segment_column.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/errors.h"
#include "base/printing.h"
#include "formats/tables/table_file.h"
#include "formats/text/json_tree.h"
#include "formats/type_inference.h"
#include "store/file_columns.h"

namespace hrxdb {
namespace {

constexpr std::size_t kRunBytes = 1 << 20;
constexpr std::uint64_t kSampleRunRows = 256;

template <typename DatumAt>
InferredType infer_type(std::uint64_t rows, const DatumAt& at) {
  TypeInference inference;
  bool is_absent = true;
  std::string room;
  for (std::uint64_t row = 0; row < rows; ++row) {
    const Datum datum = at(row, room);
    inference.add(datum);
    is_absent = is_absent && datum.kind == DatumKind::kAbsent;
  }
  return {inference.type(), inference.is_all_null(), is_absent};
}

// The member of a JSON object that `path` leads to.
Datum member_of(std::string_view json, std::string_view path, std::string& room) {
  const JsonNode* object = json.starts_with('{') ? parse_briefly(json) : nullptr;
  const Datum member = datum_of(object != nullptr ? object->find(path) : nullptr, room);
  if (member.kind != DatumKind::kJson) room = member.text;
  return {member.kind, room};
}

}  // namespace

std::optional<SegmentColumn> SegmentColumn::find(const Segment& segment, const std::string& name) {
  if (name == "id" && segment.id_file) return of_ids(segment);
  SegmentColumn column{segment, name};
  if (column.find_own() || column.find_key() || column.find_member()) return column;
  return name == "id" ? of_ids(segment) : std::nullopt;
}

std::optional<SegmentColumn> SegmentColumn::of_ids(const Segment& segment) {
  if (!segment.has_ids()) return std::nullopt;
  SegmentColumn column{segment, "id"};
  if (const auto field = segment.table_id_field()) {
    column.use_field(*field);
    return column;
  }
  column.at_ = [&segment](std::uint64_t row, std::string& /*room*/) {
    const std::string_view id = segment.id(row);
    return Datum{id.empty() ? DatumKind::kNull : DatumKind::kString, id};
  };
  return column;
}

void SegmentColumn::list(const Segment& segment, std::vector<std::string>& names) {
  const auto add = [&](const std::string& name) {
    if (std::ranges::find(names, name) == names.end()) names.push_back(name);
  };
  const FileColumns& columns = *segment.columns;
  for (const StoredColumn& column : columns.stored) add(column.name);
  for (std::size_t i = 0; segment.table && i < segment.table->fields.size(); ++i) {
    if (segment.table->fields[i].is_listed) add(segment.table->fields[i].name);
  }
  if (columns.first_parsed == 0) std::ranges::for_each(columns.shared->parsed.names(), add);
  for (const PartitionKey& key : columns.keys) add(key.name);
}

bool SegmentColumn::find_own() {
  const FileColumns& columns = *segment_->columns;
  if (const auto found = std::ranges::find(columns.stored, name_, &StoredColumn::name);
      found != columns.stored.end()) {
    stored_ = &*found;
    type_ = found->type;
    is_all_null_ = found->is_all_null();
    return true;
  }
  if (const TableFile* table = segment_->table.get()) {
    const auto found = std::ranges::find(table->fields, name_, &TableField::name);
    if (found != table->fields.end()) use_field(found - table->fields.begin());
    return table_field_.has_value();
  }
  const auto field = columns.first_parsed ? columns.shared->parsed.find(name_) : std::nullopt;
  return field &&
         use_parsed([&parsed = columns.shared->parsed, field](std::uint64_t row, std::string& /*room*/) {
           return parsed.at(row, *field);
         });
}

void SegmentColumn::use_field(std::size_t field) {
  table_field_ = field;
  type_ = segment_->table->fields[field].type;
  is_all_null_ = segment_->table->fields[field].is_all_null;
}

// `at` takes the row numbers of the ParsedFields.
bool SegmentColumn::use_parsed(const DatumAt& at) {
  const SharedColumns& shared = *segment_->columns->shared;
  const InferredType& inferred =
      shared.parsed_types.get(name_, [&] { return infer_type(shared.parsed.rows(), at); });
  type_ = inferred.type;
  is_all_null_ = inferred.is_all_null;
  at_ = [at, first = segment_->columns->first_parsed.value_or(0)](std::uint64_t row, std::string& room) {
    return at(first + row, room);
  };
  return !inferred.is_absent;
}

bool SegmentColumn::find_key() {
  const PartitionKey* key = hrxdb::find_key(segment_->columns->keys, name_);
  if (key == nullptr) return false;
  type_ = segment_->columns->shared->key_types.at(name_);
  at_ = [key](std::uint64_t /*row*/, std::string& /*room*/) { return key->datum(); };
  is_all_null_ = value_as(type_, key->datum()) == Value{};
  return true;
}

bool SegmentColumn::find_member() {
  const FileColumns& columns = *segment_->columns;
  for (std::size_t dot = name_.find('.'); dot != std::string::npos; dot = name_.find('.', dot + 1)) {
    const std::string_view object = std::string_view{name_}.substr(0, dot);
    const std::string path = name_.substr(dot + 1);
    if (const auto field = columns.first_parsed ? columns.shared->parsed.find(object) : std::nullopt) {
      return use_parsed(
          [&parsed = columns.shared->parsed, field, path](std::uint64_t row, std::string& room) {
            const Datum json = parsed.at(row, *field);
            return json.kind == DatumKind::kJson ? member_of(json.text, path, room) : Datum{};
          });
    }
    const auto stored = std::ranges::find(columns.stored, object, &StoredColumn::name);
    if (stored == columns.stored.end() || stored->type != ColumnType::kJson) continue;
    at_ = [&objects = *stored, path](std::uint64_t row, std::string& room) {
      const Value json = objects[row];
      return json.index() == 0 ? Datum{} : member_of(std::get<std::string_view>(json), path, room);
    };
    const InferredType& inferred =
        columns.member_types.get(name_, [&] { return infer_type(stored->rows, at_); });
    type_ = inferred.type;
    is_all_null_ = inferred.is_all_null;
    return !inferred.is_absent;
  }
  return false;
}

Value SegmentColumn::value_of(const Datum& datum) const {
  const Value value = value_as(type_, datum);
  if (type_ >= ColumnType::kString || !std::holds_alternative<std::string_view>(value)) return value;
  throw data_error(fmt::format("{}: column {} holds {}, which is too large to compare", segment_->name,
                               excerpt(name_), datum.text),
                   "save it as a string");
}

std::size_t SegmentColumn::group_count() const { return table_field_ ? segment_->table->groups.size() : 1; }

void SegmentColumn::for_each(std::size_t group, const DatumVisitor& visit,
                             const std::function<bool()>& is_done) const {
  const auto goes_on = [&] { return !is_done || !is_done(); };
  if (!table_field_) {
    std::string room;
    for (std::uint64_t row = 0; row < segment_->values.rows && goes_on(); ++row) visit(at_(row, room));
    return;
  }
  const auto cursor = segment_->table->read_column(*table_field_, group);
  while (const auto cells = goes_on() ? cursor->next() : nullptr) cells->for_each(visit);
}

void SegmentColumn::scan(const Parallel& parallel, const RunVisitor& visit) const {
  if (stored_ != nullptr) return visit(0, *stored_);
  column_readers(parallel, {segment_, 1})
      .for_each(group_count(), [&](std::size_t group, unsigned /*thread*/) {
        std::uint64_t first = table_field_ ? segment_->table->groups[group].rows.begin : 0;
        auto run = std::make_unique<BuiltColumn>(name_, type_);
        const auto flush = [&] {
          if (run->rows() > 0) visit(first, run->finish());
          first += std::exchange(run, std::make_unique<BuiltColumn>(name_, type_))->rows();
        };
        for_each(group, [&](const Datum& datum) {
          run->add(value_of(datum));
          if (run->bytes() >= kRunBytes) flush();
        });
        flush();
      });
}

void SegmentColumn::sample(const RunVisitor& visit) const {
  if (stored_ != nullptr) return visit(0, *stored_);
  BuiltColumn run{name_, type_};
  const auto is_full = [&] { return run.rows() >= kSampleRunRows; };
  for_each(
      0,
      [&](const Datum& datum) {
        if (!is_full()) run.add(value_of(datum));
      },
      is_full);
  visit(0, run.finish());
}

bool SegmentColumn::visit_constant(const RunVisitor& visit) const {
  const PartitionKey* key = hrxdb::find_key(segment_->columns->keys, name_);
  if (key == nullptr || stored_ != nullptr) return false;
  BuiltColumn run{name_, type_};
  const auto add = [&](const Datum& datum) { run.add(value_of(datum)); };
  // Some programs write the keys into the files as well. Then the file's own values count.
  if (table_field_) {
    if (const auto only = segment_->table->only_value(*table_field_)) only->for_each(add);
  } else if (!segment_->columns->first_parsed || !segment_->columns->shared->parsed.find(name_)) {
    add(key->datum());
  }
  if (run.rows() > 0) visit(0, run.finish());
  return run.rows() > 0;
}

const StoredColumn& SegmentColumn::whole() const {
  if (stored_ != nullptr) return *stored_;
  const auto build = [this] {
    auto column = std::make_unique<BuiltColumn>(name_, type_);
    for (std::size_t group = 0; group < group_count(); ++group) {
      for_each(group, [&](const Datum& datum) { column->add(value_of(datum)); });
    }
    const StoredColumn* finished = &column->finish();
    return std::pair{std::move(column), finished};
  };
  return *segment_->columns->built.get(name_, build).second;
}

Parallel column_readers(const Parallel& parallel, std::span<const Segment> segments) {
  constexpr std::uint64_t kAllBytes = 256 << 20;
  std::uint64_t bytes = 4 * kRunBytes;
  for (const Segment& segment : segments) {
    if (!segment.table) continue;
    bytes = std::max(
        bytes, std::ranges::max(segment.table->groups, {}, &TableGroup::cell_cursor_bytes).cell_cursor_bytes);
  }
  return Parallel{static_cast<unsigned>(std::clamp<std::uint64_t>(kAllBytes / bytes, 1, parallel.size()))};
}

}  // namespace hrxdb
