// Corpus::open: each file is mapped if its layout allows, and otherwise parsed once.
#include <algorithm>
#include <limits>
#include <utility>

#include "formats/binary/formats.h"
#include "formats/format.h"
#include "formats/id_file.h"
#include "formats/input_paths.h"
#include "io/input.h"
#include "io/spill_buffer.h"
#include "store/column_sections.h"
#include "store/corpus_impl.h"
#include "store/id_lookup.h"
#include "store/id_sections.h"
#include "store/input_rules.h"
#include "store/sketch_sections.h"

namespace hrxdb {
namespace {

// The memory for the parsed rows of all files together. Rows beyond it go to temporary files.
constexpr std::size_t kParsedMemoryBytes = std::size_t{64} << 20;

struct ParsedRows {
  SpillBuffer values;
  IdList ids;
};

class SegmentLoader {
 public:
  explicit SegmentLoader(const ReadOptions& options) : options_{options} {}

  Segment load(Reader& reader, const std::string& name) {
    auto mapped = reader.map();
    if (!mapped) return parse(reader, name);
    dims_.admit(mapped->values, name);
    const auto id_index = find_id_index(reader, mapped->values, name);
    return {.values = mapped->values,
            .name = name,
            .owner = std::move(mapped->owner),
            .ids = mapped->ids,
            .sketches = find_sketches(reader, mapped->values, name),
            .id_index = id_index ? std::make_shared<const StoredIdIndex>(*id_index) : nullptr,
            .columns =
                std::make_shared<const std::vector<StoredColumn>>(find_columns(reader, mapped->values, name)),
            .stored_checksum = mapped->checksum};
  }

  [[nodiscard]] const CommonDims& dims() const { return dims_; }

 private:
  Segment parse(Reader& reader, const std::string& name) {
    const auto parsed = std::make_shared<ParsedRows>(ParsedRows{SpillBuffer{memory_left_}, {}});
    RowBlock all;
    while (const auto chunk = reader.next()) {
      if (!options_.skip_bad) chunk->refuse_bad_rows(name);
      all.dims = dims_.admit(chunk->values, name);
      all.dtype = chunk->values.dtype;
      if (chunk->values.dims == 0) {
        const std::vector<float> nan(all.dims, std::numeric_limits<float>::quiet_NaN());
        for (std::uint64_t i = 0; i < chunk->values.rows; ++i) {
          parsed->values.write(nan.data(), all.row_bytes());
        }
      } else {
        parsed->values.write(chunk->values);
      }
      for (std::size_t i = 0; i < chunk->ids.size(); ++i) parsed->ids.set(all.rows + i, chunk->ids[i]);
      all.rows += chunk->values.rows;
    }
    all.data = parsed->values.finish().data();
    all.stride_bytes = all.row_bytes();
    all.file = parsed->values.file();
    if (all.file == nullptr) memory_left_ -= parsed->values.size();
    return {.values = all, .name = name, .owner = parsed, .ids = parsed->ids.view()};
  }

  const ReadOptions& options_;
  CommonDims dims_{options_.dims};
  std::size_t memory_left_ = kParsedMemoryBytes;
};

void attach_ids(Corpus::Impl& corpus, const std::shared_ptr<const IdFile>& ids, const ReadOptions& options) {
  ids->expect_count(corpus.rows, corpus.segments.size() > 1 ? "the corpus" : corpus.name,
                    id_count_hint(options));
  for (Segment& segment : corpus.segments) {
    segment.id_file = ids;
    segment.first_id = segment.first_row;
  }
  corpus.has_ids = true;
}

}  // namespace

Corpus Corpus::open(const std::vector<std::string>& paths, const ReadOptions& options) {
  const std::vector<std::string> files = expand_paths(paths, options);
  CorpusOrigin origin{.files = std::vector<StampedFile>(files.begin(), files.end()), .options = options};
  if (!options.ids_path.empty()) origin.ids.emplace_back(options.ids_path);
  // Open the ids file first, so that a mistyped name is reported before a long parse.
  const auto ids = options.ids_path.empty() ? nullptr : std::make_shared<const IdFile>(options.ids_path);

  auto impl =
      std::make_shared<Impl>(Impl{.skip_bad = options.skip_bad, .warn = options.warn, .origins = {origin}});
  SegmentLoader loader{options};
  std::vector<const InputFormat*> formats;
  for (const std::string& path : files) {
    auto input = std::make_unique<Input>(path);
    const std::string name = input->name();
    const ReadRequest request = loader.dims().request(options, impl->facts);
    formats.push_back(&detect_format(*input, request));
    const auto reader = formats.back()->open(std::move(input), request);
    if (impl->name.empty()) impl->name = name;
    impl->skip_bad = impl->skip_bad || reader->declares_bad_rows();
    Segment segment = loader.load(*reader, name);
    segment.are_bad_rows_settled = options.skip_bad || formats.back() == &kHrxFormat;
    impl->append(std::move(segment));
    merge_facts(impl->facts, reader->facts);
  }
  warn_of_idle_options(formats, {options}, impl->name);
  impl->dims = loader.dims().get();
  impl->refuse_unsettled_bad_rows();
  if (ids) attach_ids(*impl, ids, options);
  warn_of_repeated_ids(*impl);
  return Corpus{std::move(impl)};
}

}  // namespace hrxdb
