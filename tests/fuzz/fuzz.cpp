// The libFuzzer targets. HRXDB_FUZZ_TARGET picks one: an input format's name, "detect" (with gzip, zstd and
// UTF-16), "queries", "results", "ids", "lists", "number", "where", "columns" or "index". The last byte of
// each input picks the options.
//
// Besides the sanitizers' findings, these are failures: an exception other than Error, rows that depend on
// how the bytes arrive, and output that is not valid JSON.
#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <cstring>

#include "../unit/formats/text_fixture.h"
#include "base/bytes.h"
#include "base/checksum.h"
#include "base/descriptor.h"
#include "formats/hrx/layout.h"
#include "formats/id_file.h"
#include "formats/list_file.h"
#include "formats/text/json_tree.h"
#include "formats/text/numbers.h"
#include "hrxdb/column.h"
#include "hrxdb/index.h"
#include "hrxdb/ingest.h"
#include "io/line_reader.h"
#include "jobs/eval.h"
#include "records/queries/query_reader.h"
#include "records/results/result_reader.h"

namespace hrxdb {
namespace {

// A few bytes of input can expand to many values, through compression or bad rows, so reading stops here.
constexpr std::size_t kMaxValues = 1 << 18;

void require(bool holds, std::string_view promise) {
  if (holds) return;
  fmt::print(stderr, "broken promise: {}\n", promise);
  std::abort();
}

void check_json_string(std::string_view text) {
  std::string json = "[";
  append_json_string(json, text);
  static JsonTree tree;
  tree.parse(tree.hold(json + "]"));
  require(tree.problem().empty(), "any id prints as valid JSON");
}

// A regular file that lives in memory.
class MemoryFile {
 public:
  explicit MemoryFile(std::string_view bytes) { write_all(file_.get(), bytes, "input"); }
  [[nodiscard]] std::string path() const { return fmt::format("/proc/self/fd/{}", file_.get()); }

 private:
  Descriptor file_{::memfd_create("input", 0)};
};

// No mutated .hrx file would pass its checksums, so this recomputes them.
void repair_checksums(std::string& bytes) {
  if (bytes.size() < hrx::kPageBytes) return;
  const auto store = [&](std::size_t at, std::size_t first, std::size_t count) {
    if (first > bytes.size() || count > bytes.size() - first) return;
    const std::uint64_t checksum = Checksum{}.add(bytes.data() + first, count).value();
    std::memcpy(&bytes[at], &checksum, sizeof checksum);
  };
  const auto header = load<hrx::Header>(bytes.data());
  for (std::size_t i = 0; i < std::min(header.section_count, 16U); ++i) {
    const std::size_t at = sizeof header + i * sizeof(hrx::Section);
    const auto section = load<hrx::Section>(&bytes[at]);
    store(at + offsetof(hrx::Section, checksum), section.offset, section.bytes);
  }
  store(offsetof(hrx::Header, checksum), hrx::kChecksumStart, header.header_bytes - hrx::kChecksumStart);
}

ReadOptions options_from(unsigned bits) {
  constexpr std::array kVectorFields{"", "2", "embedding", "2-"};
  constexpr std::array kIdFields{"", "1", "id", "a.b"};
  ReadOptions options{.vector_field = kVectorFields.at(bits & 3), .id_field = kIdFields.at(bits >> 2 & 3)};
  if ((bits & 16) != 0) options.dims = 3;
  if ((bits & 32) != 0) options.dtype = DType::kF16;
  options.skip_bad = (bits & 64) != 0;
  options.warn = check_json_string;
  return options;
}

// Every value and id, or nothing if the input is refused or too large to compare.
std::optional<std::string> read_all(Input input, const ReadOptions& options) {
  const auto reader = open_reader(std::make_unique<Input>(std::move(input)), {options});
  std::string content;
  std::vector<float> values;
  const auto add = [&](const RowBlock& rows, const IdView& ids) {
    require(rows.dims <= kMaxDims && rows.dtype != DType::kF64, "rows have a legal shape");
    values.resize(rows.dims);
    for (std::size_t i = 0; i < rows.rows && content.size() < kMaxValues; ++i) {
      if (rows.dims > 0) read_row(rows, i, values.data());
      content.append(as_chars(std::as_bytes(std::span{values}))).append(ids[i]).append("\n");
    }
  };
  if (const auto mapped = reader->map()) add(mapped->values, mapped->ids);
  content.clear();
  while (const auto chunk = reader->next()) {
    add(chunk->values, chunk->ids);
    require(chunk->values.rows > 0, "a chunk has rows");
    require(chunk->lines.empty() || chunk->lines.size() == chunk->values.rows, "each row has its line");
    for (const BadRow& bad : chunk->bad) require(bad.index < chunk->values.rows, "a bad row is in its chunk");
    if (content.size() >= kMaxValues) return std::nullopt;
  }
  return content;
}

void use_ids_and_columns(const Corpus& corpus) {
  for (std::uint64_t row = 0; row < corpus.rows(); ++row) {
    for (const std::uint64_t found : corpus.rows_of(corpus.id(row).value_or(""))) {
      require(corpus.id(found) == corpus.id(row), "an index gives no wrong row");
    }
  }
  for (const Column& column : columns_named(corpus, {"*"})) {
    require(column.groups()->size() == corpus.rows(), "each row has a group");
    rows_passing(corpus, column.name() + (column.type() == ColumnType::kString ? " > 'a'" : " > 1"));
  }
}

void fuzz_reader(std::string bytes, const ReadOptions& options) {
  if (options.format == "hrx") repair_checksums(bytes);
  const MemoryFile file{bytes};
  const auto attempt = [&](auto open) -> std::optional<std::string> {
    try {
      return read_all(open(), options);
    } catch (const Error&) {
      return std::nullopt;
    }
  };
  const auto whole = attempt([&] { return Input{file.path()}; });
  const auto slow = attempt(
      [&] { return Input{"pipe", std::make_unique<fixture::Trickle>(bytes, 1 + bytes.size() / 16)}; });
  // Only a file's size can tell some formats apart.
  require(!whole || !slow || options.format.empty() || whole == slow, "a file and a pipe give the same rows");
  if (options.format == "hrx") use_ids_and_columns(Corpus::open({file.path()}, options));
}

void fuzz_queries(std::string_view bytes, const ReadOptions& options, bool from_stdin) {
  constexpr std::array kRow{1.0F, 2.0F, 3.0F};
  const MemoryFile file{bytes};
  if (from_stdin) require(std::freopen(file.path().c_str(), "r", stdin) != nullptr, "stdin opens");
  QueryReader reader{{.input = {from_stdin ? "-" : file.path(), options}},
                     Corpus::from_memory(kRow.data(), DType::kF32, 1, kRow.size())};
  std::uint64_t count = 0;
  while (const Queries* queries = count < kMaxValues ? reader.next(5, Wait::kNo) : nullptr) {
    require(queries->first == count && queries->size() <= 5, "queries are numbered in order");
    require(queries->values.size() == queries->size() * kRow.size(), "each query has its values");
    require(queries->rules.empty() || queries->rules.size() == queries->size(), "all have rules, or none");
    for (const Query& query : queries->entries) check_json_string(query.id.value_or("") + query.error);
    count += queries->size();
  }
}

void fuzz_results(std::string_view bytes, bool with_scores) {
  const MemoryFile file{bytes};
  const auto open = [&] {
    return open_results(std::make_unique<Input>(file.path()),
                        with_scores ? std::make_unique<Input>(file.path()) : nullptr);
  };
  const auto reader = open();
  std::size_t count = 0;
  for (ResultList list; reader->next(list); count += 1 + list.best.hits.size()) {
    if (count > kMaxValues) return;
    require(list.best.ids.size() <= list.best.hits.size(), "an id has its hit");
    check_json_string(list.query_id.value_or("") + list.error);
  }
  jobs::measure_recall(*open(), *open(), 2, {.warn = check_json_string});
}

void fuzz_ids(std::string_view bytes) {
  const MemoryFile file{bytes};
  const IdFile ids{file.path()};
  LineReader lines{file.path()};
  while (lines.line() < kMaxValues && lines.next()) check_json_string(ids[lines.line() - 1]);
  ids.expect_count(lines.line(), "corpus");
}

// The options pick a suffix, because CSV and TSV lists are recognised only by theirs.
void fuzz_list(std::string_view bytes, unsigned option_bits) {
  constexpr std::array kNames{"list.txt", "list.csv", "list.tsv", "list.json"};
  const ListOf items = (option_bits & 4) != 0 ? ListOf::kRows : ListOf::kIds;
  ListReader list{std::make_unique<Input>(Input::from_bytes(kNames.at(option_bits & 3), bytes)), items};
  const auto is_known = [](std::string_view id) { return id == "7"; };
  while (list.line() < kMaxValues) {
    if (items == ListOf::kRows) {
      if (!list.next_row()) return;
    } else {
      const auto id = list.next();
      if (!id) return;
      require(!id->empty(), "a list skips blank items");
      require(recover_id(*id, is_known, list.place()).value_or("7") == "7", "a recovered id is known");
    }
  }
}

void fuzz_number(const std::string& text) {
  // It has no terminator, so ASan catches any read past the end.
  const std::vector<char> exact{text.begin(), text.end()};
  float value = 0;
  const std::size_t length = read_number({exact.data(), exact.size()}, value);
  const float expected = std::strtof(text.substr(0, length).c_str(), nullptr);
  require(std::isnan(value) ? std::isnan(expected)
                            : std::bit_cast<std::uint32_t>(value) == std::bit_cast<std::uint32_t>(expected),
          "a number is rounded as strtof rounds it");
  std::vector<float> values;
  check_json_string(parse_vector({exact.data(), exact.size()}, values));
  check_json_string(parse_vector_text({exact.data(), exact.size()}, {}, values));
}

// Ingests JSON or a table with its field "a", then uses all that was stored.
void fuzz_columns(std::string_view bytes, const ReadOptions& options) {
  const MemoryFile input{bytes};
  const MemoryFile output{""};
  IngestOptions ingesting{.read = options,
                          .no_sketch = true,
                          .duplicates = options.skip_bad ? Duplicates::kLast : Duplicates::kKeep};
  ingesting.columns.fields = {{"a", "a"}};
  ingest({input.path()}, output.path(), ingesting);
  use_ids_and_columns(Corpus::open({output.path()}));
}

const Corpus& corpus_with_columns() {
  static const Corpus corpus = [] {
    const MemoryFile input{R"([{"vector":[1],"i":7,"f":0.5,"s":"a","b":true},{"vector":[1]}])"};
    const MemoryFile output{""};
    ingest({input.path()}, output.path(),
           {.columns = {.fields = {{"i", "i"}, {"f", "f"}, {"s", "s"}, {"b", "b"}}}});
    return Corpus::open({output.path()});
  }();
  return corpus;
}

void fuzz_where(const std::string& text) {
  const Corpus& corpus = corpus_with_columns();
  const std::vector<char> exact{text.begin(), text.end()};
  const RowSet passing = rows_passing(corpus, {exact.data(), exact.size()});
  const RowSet opposite = rows_passing(corpus, "not (" + text + ")");
  require(passing.contains(0) != opposite.contains(0), "without nulls, a condition is true or false");
  require(!passing.contains(1) || !opposite.contains(1), "no condition is both");
}

// The seeds are indexes of these rows.
void fuzz_index(std::string bytes, unsigned option_bits) {
  constexpr std::array kRows{0.5F, -1.25F, 2.0F, 3.0F, 4e-7F, 5.0F};
  const Corpus corpus = Corpus::from_memory(kRows.data(), DType::kF32, 2, 3);
  repair_checksums(bytes);
  const MemoryFile file{bytes};
  const Index index = Index::open(file.path());
  const SearchOptions options{.metric = index.metric(), .k = 1 + (option_bits & 1)};
  const DeviceOptions device{.device = "cpu", .threads = 1};
  Results found;
  index.searcher(corpus, {.rerank = option_bits >> 1 & 1}, device).search(kRows, options, found);
  std::array<float, 4> scores{};
  Searcher{corpus, device}.score_all(kRows, options, scores);
  for (std::size_t query = 0; query < found.size(); ++query) {
    for (const Hit& hit : found.hits(query)) {
      require(hit.row < 2 && hit.score == scores.at(2 * query + hit.row), "no index makes a score wrong");
    }
  }
}

std::string chosen_target() {
  const char* const chosen = std::getenv("HRXDB_FUZZ_TARGET");
  const std::string target = chosen != nullptr ? chosen : "detect";
  return has_word("detect queries results ids lists number where columns index", target)
             ? target
             : std::string{format_named(target).name};
}

void fuzz(const std::string& target, std::string bytes, unsigned option_bits) {
  ReadOptions options = options_from(option_bits);
  if (target == "queries") return fuzz_queries(bytes, options, option_bits < 128);
  if (target == "results") return fuzz_results(bytes, (option_bits & 1) != 0);
  if (target == "ids") return fuzz_ids(bytes);
  if (target == "lists") return fuzz_list(bytes, option_bits);
  if (target == "number") return fuzz_number(bytes);
  if (target == "where") return fuzz_where(bytes);
  if (target == "columns") return fuzz_columns(bytes, options);
  if (target == "index") return fuzz_index(std::move(bytes), option_bits);
  if (target != "detect") options.format = target;
  fuzz_reader(std::move(bytes), options);
}

}  // namespace
}  // namespace hrxdb

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer chose the name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const std::string target = hrxdb::chosen_target();
  try {
    if (size > 0) hrxdb::fuzz(target, {data, data + size - 1}, data[size - 1]);
    return 0;
  } catch (const hrxdb::Error&) {
    return 0;  // Refusal is the right answer to most inputs.
  }
}
