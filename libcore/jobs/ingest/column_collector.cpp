// Buffers each column's values, and replays them twice: to infer the type, and then to write them.
#include "jobs/ingest/column_collector.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/bytes.h"
#include "base/errors.h"
#include "base/printing.h"
#include "base/text.h"
#include "store/column_sections.h"

namespace hrxdb {
namespace {

// A buffered value is a Tag, which packs its size and kind, followed by its text.
using Tag = std::uint32_t;
constexpr unsigned kKindBits = 3;
constexpr std::size_t kMaxTextBytes = std::size_t{1} << 28;

class SpillSource final : public ByteSource {
 public:
  explicit SpillSource(SpillBuffer& spill) : spill_{spill} { spill.finish(); }

  std::optional<std::size_t> read(std::span<char> room, Wait /*wait*/) override {
    const std::size_t bytes = std::min<std::uint64_t>(room.size(), spill_.size() - offset_);
    spill_.copy(offset_, bytes, room.data());
    offset_ += bytes;
    return bytes;
  }

 private:
  const SpillBuffer& spill_;
  std::uint64_t offset_ = 0;
};

Datum take_datum(Input& spill) {
  const auto tag = load<Tag>(spill.peek(sizeof(Tag)).data());
  const std::string_view bytes = spill.peek(sizeof tag + (tag >> kKindBits));
  spill.consume(bytes.size());
  return {static_cast<DatumKind>(tag % (1 << kKindBits)), bytes.substr(sizeof tag)};
}

Datum datum_of(const StoredColumn& column, std::uint64_t row, std::string& text) {
  using enum DatumKind;
  const Value value = column[row];
  constexpr std::array kKinds{kNull, kBoolean, kNumber, kNumber, kString};  // Indexed like Value.
  text.clear();
  append_value(text, value);
  return {column.type == ColumnType::kJson && value.index() != 0 ? kJson : kKinds.at(value.index()), text};
}

}  // namespace

void ColumnCollector::Pending::add(const Datum& datum) {
  if (datum.text.size() > kMaxTextBytes) {
    throw data_error(fmt::format("column {} has a value of over {} MiB", excerpt(name), kMaxTextBytes >> 20));
  }
  const auto tag = static_cast<Tag>(datum.text.size() << kKindBits | static_cast<Tag>(datum.kind));
  data.write(&tag, sizeof tag);
  data.write(datum.text);
  is_in_file = is_in_file || datum.kind != DatumKind::kAbsent;
}

template <typename Read>
void ColumnCollector::Pending::replay(const std::vector<bool>& dropped, const Read& read) {
  Input spill{name, std::make_unique<SpillSource>(data)};
  std::uint64_t row = 0;
  const auto take_row = [&] { return row++ < first_row ? Datum{} : take_datum(spill); };
  read([&] {
    while (row < dropped.size() && dropped[row]) take_row();
    return take_row();
  });
}

ColumnCollector::ColumnCollector(ColumnOptions options, const std::vector<std::string>& all_fields,
                                 WarningHandler on_warning)
    : options_{std::move(options)}, warn_{std::move(on_warning)} {
  const auto declare = [&](const std::string& name) -> Pending& {
    if (name.empty() || trim(name) != name || name.find_first_of(",\n") != std::string::npos) {
      throw usage_error(excerpt(name) + " cannot name a column",
                        "a name has no commas or line ends, and no space at either end");
    }
    if (std::ranges::count(columns_, name, &Pending::name) != 0) {
      throw usage_error(fmt::format("column {} is given twice", excerpt(name)));
    }
    return column_named(name);
  };
  for (const ColumnSource& field : options_.fields) {
    if (field.source == "*") continue;
    declare(field.name).field = fields_.size();
    fields_.push_back({field.source});
  }
  for (const ColumnSource& file : options_.files) {
    declare(file.name).file.emplace(std::make_unique<Input>(file.source));
  }
  if (std::ranges::count(options_.fields, "*", &ColumnSource::source) == 0) return;
  for (const std::string& name : all_fields) {
    const bool is_named = std::ranges::count(columns_, name, &Pending::name) +
                              std::ranges::count(fields_, name, &KeptField::name) >
                          0;
    if (is_named) continue;
    declare(name).field = fields_.size();
    fields_.push_back({.name = name, .is_required = false, .sways_choice = false});
  }
}

std::vector<KeptField> ColumnCollector::fields_of(const std::string& name) const {
  const std::vector<PartitionKey> keys = partition_keys(name);
  std::vector<KeptField> fields = fields_;
  for (KeptField& field : fields)
    field.is_required = field.is_required && find_key(keys, field.name) == nullptr;
  return fields;
}

void ColumnCollector::adopt_columns(const std::vector<StoredColumn>& stored) {
  for (const StoredColumn& column : stored) {
    Pending& pending = column_named(column.name);
    if (pending.field || pending.file) continue;
    pending.field = fields_.size();
    fields_.push_back({column.source, false});
  }
}

ColumnCollector::Pending& ColumnCollector::column_named(const std::string& name) {
  if (const auto found = std::ranges::find(columns_, name, &Pending::name); found != columns_.end()) {
    return *found;
  }
  if (columns_.size() == kMaxStoredColumns) {
    throw usage_error(fmt::format("a file holds at most {} columns", kMaxStoredColumns));
  }
  return columns_.emplace_back(Pending{.name = name, .first_row = rows_, .files_without = files_});
}

void ColumnCollector::begin_file(const std::string& name, std::optional<std::vector<StoredColumn>> stored) {
  end_file();
  file_ = name;
  keys_ = partition_keys(name);
  needs_fields_ = !stored && std::ranges::any_of(fields_of(name), &KeptField::is_required);
  stored_ = std::move(stored);
  for (Pending& column : columns_) column.stored = nullptr;
  if (!stored_) return;
  for (const StoredColumn& column : *stored_) column_named(column.name).stored = &column;
}

void ColumnCollector::add(const RowChunk& chunk, Slice rows) {
  if (needs_fields_ && chunk.kept == nullptr) {
    throw usage_error(fmt::format("`keep` needs fields, but the format of {} has none", file_),
                      "give the values in a file of their own, with `column` NAME=FILE");
  }
  for (Pending& column : columns_) {
    const PartitionKey* key = column.field ? find_key(keys_, fields_[*column.field].name) : nullptr;
    const auto datum_at = [&](std::uint64_t i) -> Datum {
      if (column.file) return column.file->next();
      if (column.stored != nullptr) return datum_of(*column.stored, chunk.first_row + i, text_);
      const Datum own =
          column.field && chunk.kept != nullptr ? (*chunk.kept)[i * fields_.size() + *column.field] : Datum{};
      return own.kind == DatumKind::kAbsent && key != nullptr ? key->datum() : own;
    };
    for (std::uint64_t i = rows.begin; i < rows.end; ++i) column.add(datum_at(i));
  }
  rows_ += rows.size();
}

void ColumnCollector::skip(std::uint64_t rows) {
  skipped_rows_ += rows;
  for (Pending& column : columns_) {
    for (std::uint64_t i = 0; column.file && i < rows; ++i) column.file->next();
  }
}

void ColumnCollector::end_file() {
  if (rows_ == std::exchange(file_start_, rows_)) return;
  files_.push_back(file_);
  for (Pending& column : columns_) {
    if (!std::exchange(column.is_in_file, false)) column.files_without.push_back(file_);
  }
}

void ColumnCollector::finish(const std::string& input) {
  end_file();
  for (const std::string& name : options_.strings) {
    if (std::ranges::count(columns_, name, &Pending::name) != 0) continue;
    throw usage_error(fmt::format("`as_string` names {}, which is not a column", excerpt(name)));
  }
  for (Pending& column : columns_) {
    const std::vector<std::string>& without = column.files_without;
    if (column.file) {
      column.file->expect_count(rows_ + skipped_rows_, input);
    } else if (!without.empty() && without.size() == files_.size() && column.field &&
               fields_[*column.field].is_required) {
      throw data_error(
          fmt::format("no row of {} has the field for column {}", input, excerpt(column.name)),
          stored_ ? "an .hrx file passes on its columns under their own names, and needs no `keep`"
                  : "check its spelling; a field within another is named as in `keep` metadata.year");
    } else if (!without.empty()) {
      const std::string others = without.size() > 1 ? fmt::format(" and {} more", without.size() - 1) : "";
      warn(warn_, fmt::format("column {} is null in the rows of {}{}, which have no such field",
                              excerpt(column.name), without.front(), others));
    }
  }
}

void ColumnCollector::refuse_loss(const std::string& old_file, const std::string& new_file) const {
  for (const Pending& column : columns_) {
    const auto is_lacked_by = [&](const std::string& file) {
      return std::ranges::count(column.files_without, file) != 0;
    };
    if (column.file || !is_lacked_by(new_file) || is_lacked_by(old_file)) continue;
    throw data_error(
        fmt::format("rows of {} would replace rows of {}, but have no field for column {}", new_file,
                    old_file, excerpt(column.name)),
        fmt::format("name the field with `keep` {}=FIELD, or drop the old rows first with `exclude_ids`",
                    column.name));
  }
}

ColumnType ColumnCollector::type_of(Pending& column, const std::vector<bool>& dropped) const {
  if (std::ranges::count(options_.strings, column.name) != 0) return ColumnType::kString;
  TypeInference inference;
  column.replay(dropped, [&](const auto& next) {
    for (std::uint64_t left = rows_ - std::ranges::count(dropped, true); left > 0; --left)
      inference.add(next());
  });
  if (const auto culprit = inference.culprit()) {
    warn(warn_, fmt::format("column {} is stored as strings, as no other type holds both {} and the rest; "
                            "`as_string` {} confirms that",
                            excerpt(column.name), excerpt(*culprit), column.name));
  }
  return inference.type();
}

std::vector<ColumnSummary> ColumnCollector::write(hrx::Writer& writer, const std::vector<bool>& dropped) {
  ColumnWriter out{writer};
  std::vector<ColumnSummary> summaries;
  for (Pending& column : columns_) {
    const ColumnType type = type_of(column, dropped);
    // A field given by its position would mean nothing in another file, so record the column's name instead.
    std::string source = column.field ? fields_[*column.field].name : column.name;
    if (parse_count(source) || source.find('\n') != std::string::npos) source = column.name;
    column.replay(dropped, [&](const auto& next) {
      out.write(column.name, source, type, [&] { return value_as(type, next()); });
    });
    summaries.push_back({column.name, type});
  }
  out.finish();
  return summaries;
}

}  // namespace hrxdb
