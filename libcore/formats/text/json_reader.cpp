// The reader for JSON Lines, JSON arrays and API responses. JsonSplitter cuts the input into records,
// JsonTree parses each one, and JsonRows finds the rows in it.

#include <algorithm>
#include <array>

#include "base/text.h"
#include "base/thread_pool.h"
#include "formats/chunk_builder.h"
#include "formats/text/formats.h"
#include "formats/text/json_rows.h"
#include "formats/text/json_splitter.h"
#include "formats/text/sniff.h"

namespace hrxdb {
namespace {

// Records are parsed in parallel, a round at a time. Everything else runs on one thread, so more than a few
// parsing threads would only wait for it.
constexpr unsigned kMaxParsingThreads = 4;
constexpr std::size_t kRecordsPerRound = 128;
constexpr std::size_t kRecordsPerTask = 4;
constexpr std::size_t kLargeRecordBytes = 128 << 10;

struct RecordSlot {
  JsonRecord record;
  JsonTree tree;
};

class JsonReader final : public Reader {
 public:
  JsonReader(std::unique_ptr<Input> input, const ReadRequest& request)
      : splitter_{std::move(input),
                  request.options.documents ? JsonSource::kDocumentFile : JsonSource::kFile},
        rows_{splitter_.input().name(), request, [this](const JsonRow& row) { add(row); }},
        builder_{splitter_.input().name(), request, request.options.documents},
        keep_{request.keep},
        keeps_all_{request.keeps_all} {}

  std::optional<RowChunk> next() override {
    while (!builder_.full() && (next_slot_ < filled_slots_ || parse_round())) {
      std::unique_ptr<RecordSlot>& slot = slots_.at(next_slot_++);
      line_ = slot->record.line;
      rows_.read(slot->tree);
      // Otherwise every slot could end up this large.
      if (slot->record.text.size() >= kLargeRecordBytes) slot.reset();
    }
    return builder_.take();
  }

 private:
  // Returns whether there were any records left.
  bool parse_round() {
    next_slot_ = filled_slots_ = 0;
    for (std::unique_ptr<RecordSlot>& slot : slots_) {
      const auto record = splitter_.next(Wait::kYes);
      if (!record) break;
      if (!slot) slot = std::make_unique<RecordSlot>();
      slot->record = *record;
      ++filled_slots_;
      // The splitter's next call invalidates the text. A large record ends the round instead of being copied.
      if (record->text.size() >= kLargeRecordBytes) break;
      slot->record.text = slot->tree.hold(record->text);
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
    // A round has one record only if that is the whole input or is very large. Either may be a keyed object.
    rows_.choose_keys(records, true, slots_.front()->record.line);
    facts.id_field = rows_.id_field();
  }

  void add(const JsonRow& row) {
    builder_.add(row.values, row.problem, row.id.value_or(""), line_, row.vectors);
    for (const KeptField& field : keep_) builder_.keep(datum_of(row.place.field(field.name), json_));
    if (!keeps_all_) return;
    row.place.for_each_column([this](std::string_view name, const JsonNode& value) {
      builder_.keep(name, datum_of(&value, json_));
    });
  }

  JsonSplitter splitter_;
  JsonRows rows_;
  ChunkBuilder builder_;
  std::vector<KeptField> keep_;
  bool keeps_all_;
  std::string json_;
  Parallel parallel_{std::min(available_threads(), kMaxParsingThreads)};
  std::array<std::unique_ptr<RecordSlot>, kRecordsPerRound> slots_;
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
  // This much ASCII with a quoted key in it cannot be raw values, whatever the file's suffix is.
  constexpr std::size_t kProofBytes = 32;
  const std::string_view head = input.buffered().substr(0, kProofBytes);
  const bool is_ascii = std::ranges::all_of(head, is_plain_ascii);
  const bool is_proven = head.size() == kProofBytes && is_ascii && contains(head, "\":");
  return is_proven ? Evidence::kCertain : Evidence::kPlausible;
}

}  // namespace

const InputFormat kJsonlFormat{"jsonl", ".jsonl .ndjson", probe_json, open_as<JsonReader>};
const InputFormat kJsonFormat{"json", ".json", probe_json, open_as<JsonReader>};

}  // namespace hrxdb
