// A row's record is its line number and then, for each of its fields, a FieldHeader and the text.
#include "store/parsed_fields.h"

#include "base/bytes.h"

namespace hrxdb {
namespace {

// Records that all have different keys must not fill the memory with names.
constexpr std::size_t kMaxFields = 4096;

struct FieldHeader {
  std::uint32_t bytes = 0;
  std::uint16_t field = 0;
  DatumKind kind = DatumKind::kAbsent;
  std::uint8_t unused = 0;
};

}  // namespace

void ParsedFields::add(const RowChunk& chunk) {
  const std::size_t count = chunk.named != nullptr ? chunk.named->rows.size() : 0;
  std::string name;
  for (std::size_t row = 0, i = 0; row < chunk.values.rows; ++row) {
    const std::uint64_t start = records_.size();
    starts_.write(&start, sizeof start);
    records_.write(&chunk.lines[row], sizeof(std::uint64_t));
    for (; i < count && chunk.named->rows[i] == row; ++i) {
      auto number = numbers_.find(name.assign(chunk.named->names[i]));
      if (number == numbers_.end()) {
        if (names_.size() == kMaxFields) continue;
        number = numbers_.emplace(name, names_.size()).first;
        names_.push_back(name);
      }
      const Datum datum = chunk.named->values[i];
      const FieldHeader header{static_cast<std::uint32_t>(datum.text.size()),
                               static_cast<std::uint16_t>(number->second), datum.kind};
      records_.write(&header, sizeof header);
      records_.write(datum.text);
    }
  }
}

void ParsedFields::finish() {
  record_bytes_ = as_chars(records_.finish());
  record_starts_ = items_in<std::uint64_t>(starts_.finish());
}

std::optional<std::uint32_t> ParsedFields::find(std::string_view name) const {
  const auto found = numbers_.find(std::string{name});
  return found == numbers_.end() ? std::nullopt : std::optional{found->second};
}

std::string_view ParsedFields::record(std::uint64_t row) const {
  const std::uint64_t end = row + 1 < record_starts_.size() ? record_starts_[row + 1] : record_bytes_.size();
  return record_bytes_.substr(record_starts_[row], end - record_starts_[row]);
}

Datum ParsedFields::at(std::uint64_t row, std::uint32_t field) const {
  for (std::string_view rest = record(row).substr(sizeof(std::uint64_t)); !rest.empty();) {
    const auto header = load<FieldHeader>(rest.data());
    if (header.field == field) return {header.kind, rest.substr(sizeof header, header.bytes)};
    rest.remove_prefix(sizeof header + header.bytes);
  }
  return {};
}

std::uint64_t ParsedFields::line(std::uint64_t row) const { return load<std::uint64_t>(record(row).data()); }

}  // namespace hrxdb
