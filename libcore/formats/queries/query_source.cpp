#include "formats/queries/query_source.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include "base/errors.h"
#include "base/text.h"
#include "formats/column_file.h"
#include "formats/line_reader.h"
#include "formats/queries/query_keys.h"
#include "formats/text/formats.h"
#include "formats/text/json_rows.h"
#include "formats/text/numbers.h"
#include "formats/text/sniff.h"

namespace hrxdb {
namespace {

constexpr const char* kWrongModelHint = "embed queries with the model that made the corpus";
constexpr const char* kNotNumbersHint =
    "a query is a vector, so embed text first; ids need --by id, and a table on stdin --query-format";

// Judges by the length of the lines that have been read so far.
std::optional<std::uint64_t> estimate_lines(const Input& input, std::uint32_t dims) {
  if (!input.mapping()) return std::nullopt;
  constexpr std::size_t kTypicalValueBytes = 12;
  const std::string_view head = input.buffered();
  const std::size_t line_bytes = head.size() / std::max<std::size_t>(std::ranges::count(head, '\n'), 1);
  const bool is_one_query = line_bytes > dims && line_bytes < 4 * kTypicalValueBytes * dims + 1000;
  return input.mapping()->bytes().size() / (is_one_query ? line_bytes : kTypicalValueBytes * dims + 1) + 1;
}

// Bare numbers need no look at later lines, as a table would, if the first line is just one vector.
bool starts_with_query(Input& input, std::uint32_t dims) {
  input.decode_text();
  const std::string_view head = trim(input.buffered());
  std::vector<float> values;
  return parse_vector(head.substr(0, head.find_first_of("\r\n")), values).empty() && values.size() == dims;
}

// Gives the newest entry its values and rules.
void complete(Queries& queries, const Corpus& corpus, std::span<const float> values, QueryKeys keys) {
  const std::size_t first = queries.values.size();
  queries.values.resize(first + corpus.dims(), std::numeric_limits<float>::quiet_NaN());
  if (!queries.rules.empty()) queries.rules.emplace_back();
  if (!queries.entries.back().error.empty()) return;

  const std::span room = std::span{queries.values}.subspan(first);
  if (keys.like_row) {
    corpus.gather({&*keys.like_row, 1}, room);
  } else {
    std::ranges::copy(values, room.begin());
  }
  queries.entries.back().family = std::move(keys.family);
  queries.entries.back().scored_places = std::move(keys.scored_places);
  queries.entries.back().lifts_cap = keys.lifts_cap;
  if (keys.rules) queries.rules_of(queries.size() - 1) = std::move(*keys.rules);
}

// What read() returns. If it throws, that is the query's error.
template <typename Read>
QueryKeys keys_or_error(Query& query, const Read& read) {
  try {
    return read();
  } catch (const BadQueryKey& error) {
    query.error = error.what();
    query.hint = error.hint();
    return {};
  }
}

class NameSource final : public QuerySource {
 public:
  NameSource(std::unique_ptr<Input> input, const QueryOptions& options, Corpus corpus, Queries& queries)
      : corpus_{std::move(corpus)},
        queries_{queries},
        by_{options.by},
        keys_{options, corpus_},
        file_{input->mapping()},
        lines_{std::move(input)} {}

  bool read(Wait wait) override {
    std::optional<std::string_view> name = lines_.next(wait);
    while (name && trim(*name).empty()) name = lines_.next(wait);
    if (!name) return false;
    Query& query = queries_.entries.emplace_back(Query{.line = lines_.line()});
    QueryKeys keys = keys_or_error(query, [&] { return keys_.read_name(by_, *name); });
    if (by_ == QueriesBy::kId) {
      query.id = *name;
    } else if (keys.like_row) {
      query.id = corpus_.id(*keys.like_row);
    }
    complete(queries_, corpus_, {}, std::move(keys));
    return true;
  }

  [[nodiscard]] std::optional<std::uint64_t> estimated_count() const override {
    if (!file_) return std::nullopt;
    return std::max<std::uint64_t>(std::ranges::count(file_->bytes(), std::byte{'\n'}), 1);
  }

 private:
  Corpus corpus_;
  Queries& queries_;
  QueriesBy by_;
  QueryKeyReader keys_;
  std::shared_ptr<const MappedFile> file_;
  LineReader lines_;
};

class LineSource final : public QuerySource {
 public:
  LineSource(std::unique_ptr<Input> input, const ReadRequest& request, JsonSource source, QueryKeyReader keys,
             Corpus corpus, Queries& queries)
      : corpus_{std::move(corpus)},
        queries_{queries},
        keys_{std::move(keys)},
        estimate_{estimate_lines(*input, corpus_.dims())},
        splitter_{std::move(input), source},
        rows_{splitter_.input().name(), request, source,
              [this](const JsonRow& row) { add(row, rows_.object()); }} {}

  bool read(Wait wait) override {
    const auto record = splitter_.next(wait);
    if (!record) return false;
    line_ = record->line;
    if (record->text.front() == '{' || record->text.front() == '[') {
      tree_.parse(record->text);
      rows_.read(tree_, line_);
    } else {
      numbers_.clear();
      std::string problem = parse_vector(record->text, numbers_);
      add({numbers_, {}, problem}, nullptr);
      if (!problem.empty() && numbers_.size() < 2) queries_.entries.back().hint = kNotNumbersHint;
    }
    return true;
  }

  [[nodiscard]] std::optional<std::uint64_t> estimated_count() const override { return estimate_; }

 private:
  void add(const JsonRow& row, const JsonNode* object) {
    Query& query = queries_.entries.emplace_back(Query{.line = line_});
    if (row.id) query.id = *row.id;
    const std::size_t dims = corpus_.dims();
    QueryKeys keys;
    if (!row.problem.empty()) {
      query.error = "query " + row.problem;
    } else if (object != nullptr) {
      keys = keys_or_error(query, [&] { return keys_.read(*object, splitter_.input().name(), line_); });
    }
    if (const std::size_t size = row.values.size(); query.error.empty() && !keys.like_row && size != dims) {
      const auto mismatch = [&](std::string_view corpus) {
        return fmt::format("query has {}, but {} has {}", counted(size, "value"), corpus, dims);
      };
      query.error = mismatch("the corpus");
      query.message = mismatch(corpus_.name());
      query.hint = kWrongModelHint;
    }
    complete(queries_, corpus_, row.values, std::move(keys));
  }

  Corpus corpus_;
  Queries& queries_;
  QueryKeyReader keys_;
  std::optional<std::uint64_t> estimate_;
  JsonSplitter splitter_;
  JsonTree tree_;
  JsonRows rows_;
  std::vector<float> numbers_;
  std::uint64_t line_ = 0;
};

class ReaderSource final : public QuerySource {
 public:
  ReaderSource(std::unique_ptr<Input> input, const Format& format, const ReadRequest& request, Corpus corpus,
               Queries& queries)
      : corpus_{std::move(corpus)},
        queries_{queries},
        name_{input->name()},
        is_file_{input->mapping() != nullptr} {
    if (starts_as_text(*input)) {
      estimate_ = estimate_lines(*input, corpus_.dims());
    } else if (is_file_) {
      estimate_ = input->mapping()->bytes().size() / (sizeof(float) * corpus_.dims() + 1) + 1;
    }
    reader_ = format.open(std::move(input), request);
    mapped_ = reader_->map();
    if (mapped_) {
      check_dims(mapped_->values);
      estimate_ = count_ = mapped_->values.rows;
    }
  }

  std::uint64_t skip(std::uint64_t most) override {
    if (!mapped_) return 0;
    const std::uint64_t count = std::min(most, mapped_->values.rows - next_row_);
    next_row_ += count;
    has_skipped_ = true;
    return count;
  }

  bool read(Wait wait) override {
    if (wait == Wait::kNo && !is_file_) return false;
    const auto chunk = has_skipped_ ? next_mapped() : reader_->next();
    if (!chunk) return false;
    check_dims(chunk->values);
    const std::size_t first = queries_.size();
    const std::size_t dims = corpus_.dims();
    queries_.entries.resize(first + chunk->values.rows);
    queries_.values.resize(queries_.size() * dims, std::numeric_limits<float>::quiet_NaN());
    for (std::size_t i = 0; i < chunk->values.rows; ++i) {
      Query& query = queries_.entries[first + i];
      const std::string_view id = has_skipped_ ? mapped_->ids[next_row_ + i] : chunk->ids[i];
      if (!id.empty()) query.id = id;
      if (!chunk->lines.empty()) query.line = chunk->lines[i];
      if (chunk->values.dims > 0) read_row(chunk->values, i, &queries_.values[(first + i) * dims]);
    }
    for (const BadRow& bad : chunk->bad) queries_.entries[first + bad.index].error = "query " + bad.reason;
    next_row_ += chunk->values.rows;
    return true;
  }

  [[nodiscard]] std::optional<std::uint64_t> stated_count() const override { return count_; }
  [[nodiscard]] std::optional<std::uint64_t> estimated_count() const override { return estimate_; }

 private:
  // A reader cannot seek, so after a skip the rows come from where they lie.
  [[nodiscard]] std::optional<Chunk> next_mapped() const {
    const std::uint64_t left = mapped_->values.rows - next_row_;
    if (left == 0) return std::nullopt;
    const std::size_t most = kChunkBytes / (sizeof(float) * std::max(corpus_.dims(), 1U));
    return Chunk{mapped_->values.slice(next_row_, std::min<std::uint64_t>(left, most))};
  }

  // Every query of a matrix would have the same error, so it is said once.
  void check_dims(const RowBlock& values) const {
    if (values.rows == 0 || values.dims == 0 || values.dims == corpus_.dims()) return;
    throw data_error(fmt::format("{}: queries have {} values, but {} has {}", name_, values.dims,
                                 corpus_.name(), corpus_.dims()),
                     kWrongModelHint);
  }

  Corpus corpus_;
  Queries& queries_;
  std::string name_;
  bool is_file_;
  std::unique_ptr<Reader> reader_;
  std::optional<MappedRows> mapped_;
  std::uint64_t next_row_ = 0;
  bool has_skipped_ = false;
  std::optional<std::uint64_t> count_;
  std::optional<std::uint64_t> estimate_;
};

}  // namespace

std::unique_ptr<QuerySource> open_query_source(const std::string& path, const QueryOptions& options,
                                               const Corpus& corpus, Queries& queries) {
  ReadRequest request{options.read, Role::kQueries};
  request.options.dims = corpus.dims();
  if (options.by != QueriesBy::kVector) {
    return std::make_unique<NameSource>(open_list(path), options, corpus, queries);
  }
  auto input = std::make_unique<Input>(path);
  const auto lines = [&](JsonSource source) {
    return std::make_unique<LineSource>(std::move(input), request, source, QueryKeyReader{options, corpus},
                                        corpus, queries);
  };

  const bool unaided = options.read.format.empty() && !options.read.dtype;
  if (unaided && path == "-" && starts_as_text(*input)) return lines(JsonSource::kQueryLines);
  const Format& format = detect_format(*input, request);
  warn_of_idle_options(std::array{&format}, request, input->name());
  if (&format == &kJsonlFormat || &format == &kJsonFormat) return lines(JsonSource::kFile);
  if (&format == &kTextFormat && unaided && starts_with_query(*input, corpus.dims())) {
    return lines(JsonSource::kFile);
  }
  return std::make_unique<ReaderSource>(std::move(input), format, request, corpus, queries);
}

}  // namespace hrxdb
