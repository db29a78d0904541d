// The QuerySource for each kind of input, and the choice among them.
#include "records/queries/query_source.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include "base/errors.h"
#include "base/text.h"
#include "formats/binary/formats.h"
#include "formats/documents.h"
#include "formats/fields/field_names.h"
#include "formats/list_file.h"
#include "formats/text/formats.h"
#include "formats/text/json_rows.h"
#include "formats/text/json_splitter.h"
#include "formats/text/numbers.h"
#include "formats/text/sniff.h"
#include "records/queries/query_fields.h"
#include "records/queries/query_keys.h"
#include "store/corpus_impl.h"
#include "store/prefix.h"

namespace hrxdb {
namespace {

constexpr const char* kWrongModelHint = "embed queries with the model that made the corpus";
constexpr const char* kBothProblem = "has both a vector and a row to search with";
constexpr const char* kNotNumbersHint =
    "a query is a vector, so embed text first; ids need `by` id, and a table on stdin `query_format`";

// Estimates the number of queries in a text file from the length of the lines buffered so far.
std::optional<std::uint64_t> estimate_lines(const Input& input, std::uint32_t dims) {
  if (!input.mapping()) return std::nullopt;
  constexpr std::size_t kTypicalValueBytes = 12;
  const std::string_view head = input.buffered();
  const std::size_t line_bytes = head.size() / std::max<std::size_t>(std::ranges::count(head, '\n'), 1);
  const bool is_one_query = line_bytes > dims && line_bytes < 4 * kTypicalValueBytes * dims + 1000;
  return input.mapping()->bytes().size() / (is_one_query ? line_bytes : kTypicalValueBytes * dims + 1) + 1;
}

// Whether the first line is exactly one vector. If so, the input can be read line by line, without the
// look-ahead that a table needs.
bool starts_with_query(Input& input, std::uint32_t dims) {
  input.decode_text();
  std::string_view head = trim(input.buffered());
  while (head.starts_with('#')) head = trim(head.substr(std::min(head.find_first_of("\r\n"), head.size())));
  std::vector<float> values;
  return parse_vector(head.substr(0, head.find_first_of("\r\n")), values).empty() && values.size() == dims;
}

// Stores the values and rules of the last entry in `queries`. Values past the corpus's prefix are dropped.
// `values` holds `vectors` vectors of one length.
void complete(Queries& queries, const Corpus& corpus, std::span<const float> values, QueryKeys keys,
              std::size_t vectors = 1) {
  Query& query = queries.entries.back();
  const std::size_t dims = corpus.dims();
  std::vector<float> row;
  if (query.error.empty() && keys.like_row) {
    values = row = corpus.vectors_of(*keys.like_row);  // It throws if the corpus is damaged.
    vectors = row.size() / dims;
  }
  if (query.error.empty() && vectors == 0) query.error = std::string{"query "} + kNoVectorsProblem;
  const bool is_good = query.error.empty();
  query.first_value = queries.values.size();
  query.value_count = (is_good ? vectors : 1) * dims;
  queries.values.resize(query.first_value + query.value_count, std::numeric_limits<float>::quiet_NaN());
  if (!queries.rules.empty()) queries.rules.emplace_back();
  if (!is_good) return;

  for (std::size_t i = 0; i < vectors; ++i) {
    std::ranges::copy(values.subspan(i * (values.size() / vectors), dims),
                      queries.values.data() + query.first_value + i * dims);
  }
  queries.entries.back().family = std::move(keys.family);
  queries.entries.back().scored_places = std::move(keys.scored_places);
  queries.entries.back().lifts_cap = keys.lifts_cap;
  queries.entries.back().lists_digest = keys.lists_digest;
  queries.entries.back().positives = std::move(keys.positives);
  if (keys.rules) queries.rules_of(queries.size() - 1) = std::move(*keys.rules);
}

// Returns read(). If that throws BadQueryKey, records it as the query's error.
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

// How many values of each query count, or 0 for all. By default it is the prefix of the corpus.
std::uint32_t prefix_of(const QueryInput& input, const Corpus& corpus) {
  const std::uint32_t own = input.read.prefix;
  if (own == 0) return corpus.impl().whole_dims != 0 ? corpus.dims() : 0;
  if (own == corpus.dims()) return own;
  throw usage_error(fmt::format("the prefix of the queries is {}, but {} has {}", own, corpus.name(),
                                counted(corpus.dims(), "value")));
}

// Throws once for a wrong dimension, because every query of a matrix would have the same error.
void check_dims(const std::string& name, const RowBlock& values, std::uint32_t prefix, const Corpus& corpus) {
  if (first_values(values, prefix, name).dims == corpus.dims()) return;
  if (corpus.dims() == 0) throw data_error(corpus.name() + " has no rows to search");
  throw data_error(fmt::format("{}: queries have {} values, but {} has {}", name, values.dims, corpus.name(),
                               corpus.dims()),
                   kWrongModelHint);
}

// Throws if the queries are documents and the metric is not MaxSim, or the other way round. A plain matrix
// could be one query or many, so MaxSim takes it only with lengths.
void check_kind(const std::string& name, bool are_documents, const ReadRequest& request) {
  if (are_documents == request.options.documents) return;
  if (!are_documents) throw plain_rows_error(name, request);
  throw data_error(name + ": query 0 is a document of several vectors, which only the maxsim metric takes");
}

// Reads a list of ids or row numbers, and uses those rows of the corpus as the queries.
class NameSource final : public QuerySource {
 public:
  NameSource(std::unique_ptr<Input> input, const QueryOptions& options, Corpus corpus, Queries& queries,
             QueryFields& fields)
      : corpus_{std::move(corpus)},
        queries_{queries},
        fields_{fields},
        by_{options.input.by},
        keys_{options, corpus_},
        names_{std::move(input), by_ == QueriesBy::kId ? ListOf::kIds : ListOf::kRows} {
    fields.begin_rows(corpus_);
  }

  bool read(Wait wait) override {
    const std::optional<std::string_view> name = names_.next(wait);
    if (!name) return false;
    Query& query = queries_.entries.emplace_back(Query{.line = names_.line()});
    QueryKeys keys = keys_or_error(query, [&] { return keys_.read_name(by_, *name); });
    if (keys.like_row) {
      query.id = corpus_.id(*keys.like_row);
      query.fields = fields_.of_row(*keys.like_row);
    } else if (by_ == QueriesBy::kId) {
      query.id = *name;
    }
    complete(queries_, corpus_, {}, std::move(keys));
    return true;
  }

  [[nodiscard]] std::optional<std::uint64_t> estimated_count() const override {
    return names_.estimated_count();
  }

 private:
  Corpus corpus_;
  Queries& queries_;
  QueryFields& fields_;
  QueriesBy by_;
  QueryKeyReader keys_;
  ListReader names_;
};

// Reads one JSON record or line of numbers at a time, so that each query can be answered as it arrives.
class LineSource final : public QuerySource {
 public:
  LineSource(std::unique_ptr<Input> input, const ReadRequest& request, JsonSource source, QueryKeyReader keys,
             Corpus corpus, Queries& queries, QueryFields& fields)
      : corpus_{std::move(corpus)},
        queries_{queries},
        fields_{fields},
        keys_{std::move(keys)},
        estimate_{estimate_lines(*input, request.options.dims)},
        splitter_{std::move(input), source},
        rows_{splitter_.input().name(), request, [this](const JsonRow& row) { add(row); }},
        has_prefix_{request.options.prefix != 0},
        has_rules_{request.has_rules},
        may_be_whole_{source != JsonSource::kQueryLines} {}

  bool read(Wait wait) override {
    const auto record = splitter_.next(wait);
    if (!record) return false;
    line_ = record->line;
    if (record->text.front() == '{' || record->text.front() == '[') {
      read_json(record->text);
    } else {
      numbers_.clear();
      std::string problem = parse_vector(record->text, numbers_);
      add({numbers_, {}, problem});
      if (!problem.empty() && numbers_.size() < 2) queries_.entries.back().hint = kNotNumbersHint;
    }
    return true;
  }

  [[nodiscard]] std::optional<std::uint64_t> estimated_count() const override { return estimate_; }

 private:
  // Picks the vector and id keys anew for each record, so that nothing depends on later lines.
  void read_json(std::string_view text) {
    const bool is_whole = std::exchange(may_be_whole_, false) && splitter_.is_last(text);
    tree_.parse(text);
    const JsonNode* object =
        tree_.problem().empty() && tree_.root().kind == JsonKind::kObject ? &tree_.root() : nullptr;
    try {
      rows_.choose_keys(std::array{&std::as_const(tree_)}, is_whole, line_);
    } catch (const Error& error) {
      Query& query = queries_.entries.emplace_back(Query{.line = line_, .hint = error.hint()});
      const std::string_view message = error.what();
      query.error = message.substr(fmt::format("{}:{}: ", splitter_.input().name(), line_).size());
      complete(queries_, corpus_, {}, {});
      return;
    }
    if (object == nullptr || !has_rules_ || !is_like_query(*object)) {
      rows_.read(tree_);
      return;
    }
    const JsonNode* vector =
        object->find("vector") != nullptr ? object->find("vector") : object->find("embedding");
    const bool has_both = vector != nullptr && vector->kind != JsonKind::kNull;
    add({.id = rows_.id_of(*object),
         .problem = has_both ? kBothProblem : "",
         .place = {.record = object, .owner = object}});
  }

  // Finds the JSON object that holds a vector's rules. A record may hold several vectors, as an embedding
  // API's response does; its rules then apply to all of them, or each item may have its own.
  const JsonNode* rules_of(const JsonPlace& place) const {
    const auto has_rule = [](const JsonNode& object) {
      bool found = false;
      for (const JsonNode& member : object)
        found |= has_word(kRuleKeys, member.key) || !rule_key_problem(member.key).empty();
      return found;
    };
    if (!has_rules_ || place.owner == nullptr) return nullptr;
    if (place.owner != place.record && has_rule(*place.owner)) {
      if (!place.key && has_rule(*place.record))
        throw BadQueryKey("query has rules of its own, and so has the record around it");
      return place.owner;
    }
    // In a record that maps ids to vectors, the keys are ids and not rules.
    return place.key && place.collection->parent() == nullptr ? nullptr : place.record;
  }

  void add(const JsonRow& row) {
    Query& query = queries_.entries.emplace_back(Query{.line = line_});
    if (row.id) query.id = *row.id;
    const std::size_t dims = corpus_.dims();
    QueryKeys keys;
    if (!row.problem.empty()) {
      query.error = "query " + row.problem;
    } else {
      query.fields = fields_.of_record(row.place);
      keys = keys_or_error(query, [&] {
        const JsonNode* rules = rules_of(row.place);
        return rules == nullptr ? QueryKeys{} : keys_.read(*rules, splitter_.input().name(), line_);
      });
    }
    const std::size_t size = row.values.size() / row.vectors;
    const bool has_other_size = query.error.empty() && !keys.like_row && size != dims;
    if (has_other_size && has_prefix_) {
      if (size < dims)
        query.error = fmt::format("query has {}, but the prefix is {}", counted(size, "value"), dims);
    } else if (has_other_size) {
      const auto mismatch = [&](std::string_view corpus) {
        return fmt::format("query has {}, but {} has {}", counted(size, "value"), corpus, dims);
      };
      query.error = mismatch("the corpus");
      query.message = mismatch(corpus_.name());
      query.hint = kWrongModelHint;
    }
    complete(queries_, corpus_, row.values, std::move(keys), row.vectors);
  }

  Corpus corpus_;
  Queries& queries_;
  QueryFields& fields_;
  QueryKeyReader keys_;
  std::optional<std::uint64_t> estimate_;
  JsonSplitter splitter_;
  JsonTree tree_;
  JsonRows rows_;
  bool has_prefix_;
  bool has_rules_;
  bool may_be_whole_;  // True until the first record, which might be the whole input.
  std::vector<float> numbers_;
  std::uint64_t line_ = 0;
};

// Reads queries through the Reader of any input format.
class ReaderSource final : public QuerySource {
 public:
  ReaderSource(std::unique_ptr<Input> input, const InputFormat& format, const ReadRequest& request,
               QueryKeyReader keys, Corpus corpus, Queries& queries, QueryFields& fields)
      : corpus_{std::move(corpus)},
        queries_{queries},
        fields_{fields},
        keys_{std::move(keys)},
        rule_fields_{request.has_rules ? rule_fields() : std::vector<KeptField>{}},
        kept_count_{request.keep.size()},
        request_{request},
        name_{input->name()},
        is_file_{input->mapping() != nullptr} {
    if (starts_as_text(*input)) {
      estimate_ = estimate_lines(*input, request.options.dims);
    } else if (is_file_) {
      estimate_ = input->mapping()->bytes().size() / (sizeof(float) * request.options.dims + 1) + 1;
    }
    if (&format == &kHrxFormat && is_file_ && name_ != "stdin" && fields.is_wanted())
      fields.begin_rows(Corpus::open({name_}));
    reader_ = format.open(std::move(input), request);
    mapped_ = reader_->map();
    if (mapped_) {
      check_shape(mapped_->values, mapped_->documents);
      estimate_ = count_ = mapped_->values.rows;
    }
  }

  std::uint64_t skip(std::uint64_t most) override {
    if (!mapped_ || fields_.is_wanted()) return 0;
    const std::uint64_t count = std::min(most, mapped_->values.rows - next_row_);
    next_row_ += count;
    has_skipped_ = true;
    return count;
  }

  bool read(Wait wait) override {
    if (wait == Wait::kNo && !is_file_) return false;
    const auto chunk = has_skipped_ ? next_mapped() : reader_->next();
    if (!chunk) return false;
    check_shape(chunk->values, chunk->documents);
    auto bad = chunk->bad.begin();
    std::vector<std::string> fields = fields_.of_chunk(*chunk);
    for (std::size_t i = 0; i < chunk->values.rows; ++i) {
      Query& query = queries_.entries.emplace_back(Query{.line = chunk->lines.empty() ? 0 : chunk->lines[i]});
      const std::string_view id = has_skipped_ ? mapped_->ids[next_row_ + i] : chunk->ids[i];
      if (!id.empty()) query.id = id;
      query.fields = std::move(fields[i]);
      QueryKeys keys = keys_or_error(query, [&] { return read_rules(*chunk, i, query.line); });
      const std::string problem = bad != chunk->bad.end() && bad->index == i ? (bad++)->reason : "";
      if (query.error.empty() && problem.empty() == keys.like_row.has_value())
        query.error = "query " + (keys.like_row ? kBothProblem : problem);
      const RowBlock vectors = chunk->vectors_of(i);
      values_.resize(vectors.rows * vectors.dims);
      for (std::size_t at = 0; at < values_.size(); at += vectors.dims)
        read_row(vectors, at / vectors.dims, &values_[at]);
      complete(queries_, corpus_, values_, std::move(keys), vectors.rows);
    }
    next_row_ += chunk->values.rows;
    return true;
  }

  [[nodiscard]] std::optional<std::uint64_t> stated_count() const override { return count_; }
  [[nodiscard]] std::optional<std::uint64_t> estimated_count() const override { return estimate_; }

 private:
  QueryKeys read_rules(const RowChunk& chunk, std::size_t index, std::uint64_t line) {
    std::string json =
        chunk.kept == nullptr ? "" : rules_as_json(rule_fields_, *chunk.kept, index * kept_count_);
    if (json.empty()) return {};
    const std::size_t size = json.size();
    rules_.parse({json.append(Input::kPaddingBytes, ' ').data(), size});
    if (!rules_.problem().empty()) throw BadQueryKey("query has a rule that " + rules_.problem());
    return keys_.read(rules_.root(), name_, line);
  }

  // A Reader cannot seek, so after skip() the rows are taken from the mapped file.
  [[nodiscard]] std::optional<RowChunk> next_mapped() const {
    const std::uint64_t left = mapped_->values.rows - next_row_;
    if (left == 0) return std::nullopt;
    if (!mapped_->documents.empty()) {
      const DocumentBlock one = mapped_->documents.slice(next_row_, 1);
      return RowChunk{.values = one.shape(), .documents = one};
    }
    const std::size_t most = kChunkBytes / (sizeof(float) * std::max(corpus_.dims(), 1U));
    return RowChunk{mapped_->values.slice(next_row_, std::min<std::uint64_t>(left, most))};
  }

  void check_shape(const RowBlock& values, const DocumentBlock& documents) const {
    if (values.rows == 0 || values.dims == 0) return;
    check_kind(name_, !documents.empty(), request_);
    check_dims(name_, values, request_.options.prefix, corpus_);
  }

  Corpus corpus_;
  Queries& queries_;
  QueryFields& fields_;
  QueryKeyReader keys_;
  std::vector<KeptField> rule_fields_;  // They come first among the kept fields.
  std::size_t kept_count_;
  ReadRequest request_;
  JsonTree rules_;
  std::vector<float> values_;
  std::string name_;
  bool is_file_;
  std::unique_ptr<Reader> reader_;
  std::optional<MappedRows> mapped_;
  std::uint64_t next_row_ = 0;
  bool has_skipped_ = false;
  std::optional<std::uint64_t> count_;
  std::optional<std::uint64_t> estimate_;
};

// Takes the queries from rows in memory.
class MemorySource final : public QuerySource {
 public:
  MemorySource(const QueryInput& input, Metric metric, const Corpus& corpus, Queries& queries,
               QueryFields& fields)
      : corpus_{corpus},
        vectors_{*input.vectors},
        rules_{input.rules},
        positives_{input.positives},
        queries_{queries},
        fields_{fields} {
    const std::string name = input.read.lengths_path.empty() ? "the queries" : vectors_.name();
    if (vectors_.rows() != 0)
      check_kind(name, vectors_.has_documents(), {{.documents = metric == Metric::kMaxSim}, Role::kQueries});
    check_dims(name, {.dims = vectors_.dims()}, prefix_of(input, corpus), corpus);
    for (const auto& [what, count] : {std::pair{"rules", rules_.size()}, {"positives", positives_.size()}}) {
      if (count == 0 || count == vectors_.rows()) continue;
      throw usage_error(fmt::format("there are {} queries, but {} for {}", vectors_.rows(), what, count));
    }
    fields.begin_rows(vectors_);
  }

  bool read(Wait /*wait*/) override {
    if (next_ == vectors_.rows()) return false;
    queries_.entries.push_back(
        {.id = std::optional<std::string>{vectors_.id(next_)}, .fields = fields_.of_row(next_)});
    const std::vector<float> values = vectors_.vectors_of(next_);
    QueryKeys keys;
    if (!rules_.empty()) keys.rules = rules_[next_];
    if (!positives_.empty()) keys.add_positives(positives_[next_], corpus_.rows());
    complete(queries_, corpus_, values, std::move(keys), values.size() / vectors_.dims());
    ++next_;
    return true;
  }

  [[nodiscard]] std::optional<std::uint64_t> estimated_count() const override { return vectors_.rows(); }

 private:
  Corpus corpus_;
  Corpus vectors_;
  std::span<const QueryRules> rules_;
  std::span<const std::vector<std::uint64_t>> positives_;
  Queries& queries_;
  QueryFields& fields_;
  std::uint64_t next_ = 0;
};

}  // namespace

std::unique_ptr<QuerySource> open_query_source(const std::string& path, const QueryOptions& options,
                                               const Corpus& corpus, Queries& queries, QueryFields& fields) {
  if (options.input.vectors)
    return std::make_unique<MemorySource>(options.input, options.metric, corpus, queries, fields);
  ReadRequest request{options.input.read, Role::kQueries};
  request.options.dims = std::max(corpus.dims(), corpus.impl().whole_dims);
  request.options.prefix = prefix_of(options.input, corpus);
  request.options.documents = options.metric == Metric::kMaxSim;
  request.takes_documents = true;
  request.has_rules = !options.input.ignore_rules;
  if (request.has_rules) request.keep = rule_fields();
  fields.begin_file(path, request);
  request.earlier.value_names = corpus.impl().facts.value_names;
  auto input = std::make_unique<Input>(options.copy ? Input::replay(options.copy) : Input{path});
  if (options.input.by != QueriesBy::kVector)
    return std::make_unique<NameSource>(std::move(input), options, corpus, queries, fields);
  const auto lines = [&](JsonSource source) {
    return std::make_unique<LineSource>(std::move(input), request, source, QueryKeyReader{options, corpus},
                                        corpus, queries, fields);
  };

  const bool unaided = options.input.read.format.empty() && !options.input.read.dtype;
  if (unaided && path == "-" && starts_as_text(*input)) return lines(JsonSource::kQueryLines);
  const InputFormat& format = detect_format(*input, request);
  warn_of_idle_options(std::array{&format}, request, input->name());
  if (&format == &kJsonlFormat || &format == &kJsonFormat)
    return lines(request.options.documents ? JsonSource::kDocumentFile : JsonSource::kFile);
  if (&format == &kTextFormat && unaided && !request.options.documents && !options.input.read.has_header &&
      starts_with_query(*input, request.options.dims)) {
    return lines(JsonSource::kFile);
  }
  return std::make_unique<ReaderSource>(std::move(input), format, request, QueryKeyReader{options, corpus},
                                        corpus, queries, fields);
}

}  // namespace hrxdb
