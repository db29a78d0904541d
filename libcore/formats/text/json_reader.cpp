// JSON Lines, JSON arrays and API responses, as rows.
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/errors.h"
#include "base/printing.h"
#include "base/text.h"
#include "base/thread_pool.h"
#include "formats/chunk_builder.h"
#include "formats/text/formats.h"
#include "formats/text/json_rows.h"
#include "formats/text/json_splitter.h"
#include "formats/text/sniff.h"

namespace hrxdb {
namespace {

// Parsing is most of the work, so threads share it, a round of records at a time. The rest of the work
// stays on one thread, which more than a few helpers would only wait for.
constexpr unsigned kMaxParsingThreads = 4;
constexpr std::size_t kRecordsPerRound = 128;
constexpr std::size_t kRecordsPerTask = 4;
constexpr std::size_t kLargeRecordBytes = 128 << 10;

struct Slot {
  JsonRecord record;
  std::string copy;  // Of the record's text, which the splitter does not keep.
  JsonTree tree;
};

class JsonReader final : public Reader {
 public:
  JsonReader(std::unique_ptr<Input> input, const ReadRequest& request)
      : splitter_{std::move(input), JsonSource::kFile},
        rows_{splitter_.input().name(), request, [this](const JsonRow& row) { add(row); }},
        builder_{splitter_.input().name(), request.options},
        keep_{request.keep} {}

  std::optional<Chunk> next() override {
    while (!builder_.full() && (next_slot_ < filled_slots_ || parse_round())) {
      std::unique_ptr<Slot>& slot = slots_.at(next_slot_++);
      line_ = slot->record.line;
      rows_.read(slot->tree);
      if (slot->record.text.size() >= kLargeRecordBytes) slot.reset();  // Or all slots might grow so large.
    }
    return builder_.take();
  }

 private:
  // Returns whether there were any records left.
  bool parse_round() {
    next_slot_ = filled_slots_ = 0;
    for (std::unique_ptr<Slot>& slot : slots_) {
      const auto record = splitter_.next(Wait::kYes);
      if (!record) break;
      if (!slot) slot = std::make_unique<Slot>();
      slot->record = *record;
      ++filled_slots_;
      if (record->text.size() >= kLargeRecordBytes) break;  // As the last, it needs no copy.
      slot->copy.assign(record->text).append(Input::kPaddingBytes, ' ');
      slot->record.text = {slot->copy.data(), record->text.size()};
    }
    parallel_.for_each(filled_slots_, kRecordsPerTask,
                       [&](std::size_t i, unsigned) { slots_[i]->tree.parse(slots_[i]->record.text); });
    if (filled_slots_ > 0 && !rows_.has_keys()) choose_keys();
    return filled_slots_ > 0;
  }

  void choose_keys() {
    std::vector<const JsonTree*> records(filled_slots_);
    std::transform(slots_.begin(), slots_.begin() + filled_slots_, records.begin(),
                   [](const auto& slot) { return &slot->tree; });
    // A round of one record is all of the input, or else a record so large that it may be a table by itself.
    rows_.choose_keys(records, true, slots_.front()->record.line);
    facts.id_field = rows_.id_field();
  }

  void add(const JsonRow& row) {
    if (row.problem.empty()) {
      builder_.add(row.values, row.id.value_or(""), line_);
    } else {
      builder_.add_bad(row.problem, row.id.value_or(""), line_);
    }
    for (const KeptField& field : keep_) builder_.keep(kept(row, field.name));
  }

  [[nodiscard]] Datum kept(const JsonRow& row, const std::string& path) const {
    const JsonNode* node = row.place.field(path);
    if (node == nullptr) return {};
    switch (node->kind) {
      case JsonNode::Kind::kNull: return {Datum::Kind::kNull};
      case JsonNode::Kind::kBoolean: return {Datum::Kind::kBoolean, node->text};
      case JsonNode::Kind::kNumber: return {Datum::Kind::kNumber, node->text};
      case JsonNode::Kind::kString: return {Datum::Kind::kString, node->text};
      default: break;
    }
    const bool has_keys = node->kind == JsonNode::Kind::kObject && node->size > 1;
    throw data_error(
        fmt::format("{}:{}: {} holds {}, but a column holds numbers, booleans or strings",
                    splitter_.input().name(), line_, excerpt(path),
                    node->kind == JsonNode::Kind::kObject ? "an object" : "a list"),
        has_keys ? fmt::format("keep one of its keys, as in `keep` {}.{}", path, (*node->begin()).key) : "");
  }

  JsonSplitter splitter_;
  JsonRows rows_;
  ChunkBuilder builder_;
  std::vector<KeptField> keep_;
  Parallel parallel_{std::min(available_threads(), kMaxParsingThreads)};
  std::array<std::unique_ptr<Slot>, kRecordsPerRound> slots_;
  std::size_t filled_slots_ = 0;
  std::size_t next_slot_ = 0;
  std::uint64_t line_ = 0;
};

Evidence probe_json(Input& input) {
  const TextKind kind = sniff_text(input);
  if (kind == TextKind::kBlank) {
    return input.suffix().empty() || input.suffix() == ".txt" ? Evidence::kPlausible : Evidence::kNone;
  }
  if (kind != TextKind::kJson) return Evidence::kAgainst;
  // So much ASCII with a key in it is no run of raw values, whatever the file is called.
  constexpr std::size_t kProofBytes = 32;
  const std::string_view head = input.buffered().substr(0, kProofBytes);
  const bool is_ascii = std::ranges::all_of(head, is_plain_ascii);
  const bool is_proven = head.size() == kProofBytes && is_ascii && head.find("\":") != std::string_view::npos;
  return is_proven ? Evidence::kCertain : Evidence::kPlausible;
}

}  // namespace

const Format kJsonlFormat{"jsonl", ".jsonl .ndjson", probe_json, open_as<JsonReader>};
const Format kJsonFormat{"json", ".json", probe_json, open_as<JsonReader>};

}  // namespace hrxdb
