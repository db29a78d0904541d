// Turns a job's options into its identity. An option that is added to the API must be added here too.
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/digest.h"
#include "base/names.h"
#include "formats/input_paths.h"
#include "formats/partition_keys.h"
#include "hrxdb/devices.h"
#include "index/index_file.h"
#include "jobs/resume/job_identity.h"
#include "records/queries/query_options.h"
#include "store/rows_checksum.h"

namespace hrxdb {
namespace {

// Files may move between runs, but not into other partitions. Returns 0 if there are no keys.
std::uint64_t digest_of_keys(std::span<const StampedFile> files) {
  Digest digest;
  for (const StampedFile& file : files) {
    for (const PartitionKey& key : partition_keys(file.path))
      digest.add_list(key.name).add_list(key.datum().text);
  }
  return digest.value();
}

// Adds each option unless it has its default, so that a message can say that a run has no such option.
struct FactWriter {
  static FactWriter of_job(std::string_view name) {
    FactWriter facts;
    facts.add("the job", fmt::format("{} of hrxdb {}", name, version()));
    return facts;
  }

  void add(const std::string& name, const std::string& text) {
    if (!text.empty()) identity.add_option(name, text);
  }
  void add(const std::string& name, bool is_set) {
    if (is_set) identity.add_option(name, "");
  }
  void add(const std::string& name, const std::optional<RowRange>& rows) {
    if (rows) add(name, fmt::format("{}:{}", rows->begin, rows->end));
  }
  template <typename Number>
  void add(const std::string& name, const std::optional<Number>& number) {
    if (number) add(name, fmt::to_string(*number));
  }
  template <typename Number>
  void add_unless_zero(const std::string& name, Number number) {
    if (number != 0) add(name, fmt::to_string(number));
  }
  void add_files(const std::string& role, const std::vector<std::string>& paths) {
    identity.add_files(role, std::vector<StampedFile>(paths.begin(), paths.end()));
  }

  // `role` is "query_" for the queries.
  void add_reading(const std::string& role, const ReadOptions& read) {
    add(role.empty() ? "`input_format`" : "`query_format`", read.format);
    add(role.empty() ? "`vector_field`" : "`query_field`", read.vector_field);
    add("`" + role + "id_field`", read.id_field);
    add("`" + role + "dtype`", std::string{read.dtype ? name_of(*read.dtype) : ""});
    if (role.empty()) add("`documents`", read.documents);
    add("`" + role + "header`", read.has_header);
    add_unless_zero(role.empty() ? "`prefix`" : "the prefix of the queries", read.prefix);
  }

  void add_corpus(const Corpus& corpus) {
    for (const CorpusOrigin& origin : corpus.impl().origins) {
      identity.add_files("the corpus", origin.files);
      identity.add_files("`ids`", origin.ids);
      identity.add_files("`lengths`", origin.lengths);
      add_reading("", origin.options);
      add_unless_zero("`dims`", origin.options.dims);
      add_unless_zero("the partition keys", digest_of_keys(origin.files));
      add_unless_zero("the choice and order of the rows", origin.copied_rows);
    }
    add("`skip_bad`", corpus.impl().skip_bad);
    const auto is_in_memory = [](const CorpusOrigin& origin) { return origin.files.empty(); };
    if (std::ranges::any_of(corpus.impl().origins, is_in_memory))
      add_unless_zero("the rows", rows_checksum(corpus, 0));
  }

  // Queries from a pipe or from memory have no file to stamp. QueryPosition compares them when it skips them.
  void add_queries(QueryInput queries) {
    queries.read.warn = {};  // Opening them will warn.
    if (!queries.vectors && !QueryOptions{queries}.is_piped())
      add_files("`queries`", expand_paths({queries.path}, queries.read));
    if (!queries.read.ids_path.empty()) add_files("`query_ids`", {queries.read.ids_path});
    if (!queries.read.lengths_path.empty()) add_files("`query_lengths`", {queries.read.lengths_path});
    add_reading("query_", queries.read);
    add("`by`", std::string{queries.by == QueriesBy::kId    ? "id"
                            : queries.by == QueriesBy::kRow ? "row"
                                                            : ""});
    add("`ignore_query_rules`", queries.ignore_rules);
    add("`query_show`", fmt::to_string(fmt::join(queries.show, ",")));
  }

  void add_filter(const RowFilter& filter) {
    add("`where`", fmt::to_string(fmt::join(filter.where, " and also ")));
    add_files("`exclude_rows`", filter.exclude_rows);
    add_files("`exclude_ids`", filter.exclude_ids);
    add_files("`only_rows`", filter.only_rows);
    add_files("`only_ids`", filter.only_ids);
    if (const auto& words = filter.excluded.bitmap())
      add_unless_zero("the excluded rows", Digest{}.add_list(*words).value());
    add("`rows`", filter.rows);
    add("`row_offset`", filter.row_offset);
  }

  JobIdentity identity;
};

}  // namespace

JobIdentity identify_job(JobKind kind, const Corpus& corpus, const JobOptions& options,
                         const QueryInput* queries) {
  constexpr std::array kJobNames{"search",  "`dense`", "vote",         "graph",
                                 "`pairs`", "`dedup`", "`components`", "`match`"};
  auto facts = FactWriter::of_job(kJobNames.at(static_cast<std::size_t>(kind)));
  facts.add_corpus(corpus);
  if (queries != nullptr) facts.add_queries(*queries);
  facts.add_filter(options.filter);
  facts.add("`metric`", std::string{options.metric ? name_of(*options.metric) : ""});
  facts.add("`k`", options.k);
  facts.add("`min_score`", options.min_score);
  facts.add("`max_score`", options.max_score);
  facts.add("`group_by`", options.group_by);
  facts.add("`exclude_query_id`", options.exclude_query_id);
  facts.add("`query_rows`", options.query_rows);
  facts.add("`self`", std::string{options.self_first ? "first" : ""});
  facts.add("`relative_margin`", options.relative_margin);
  facts.add_unless_zero("`skip`", options.skip);
  facts.add("`against`", options.against ? fmt::format("{} rows", options.against->rows()) : "");
  facts.add("`min_margin`", options.min_margin);
  facts.add("`prefer`", options.prefer);
  facts.add("`kept_out`", !options.kept_path.empty());
  if (options.index) facts.add_files("`index`", {options.index->impl().file.name()});
  facts.add_unless_zero("`probes`", options.effort.probes);
  facts.add_unless_zero("`rerank`", options.effort.rerank);
  facts.add_unless_zero("`recall`", options.recall);
  if (kind == JobKind::kVote) facts.add_unless_zero("`min_votes`", options.min_votes);
  return std::move(facts.identity);
}

JobIdentity identify_job(const Corpus& corpus, const GatherOptions& options) {
  auto facts = FactWriter::of_job("gather");
  facts.add_corpus(corpus);
  facts.add_filter(options.filter);
  if (!options.list.empty()) facts.add_files("the list of rows", {options.list});
  facts.add("`by`", std::string{options.by_id ? "id" : ""});
  facts.add("`normalize`", options.normalize);
  facts.add("without values", options.without_values);
  return std::move(facts.identity);
}

JobIdentity identify_job(const Corpus& corpus, const ClusterOptions& options) {
  auto facts = FactWriter::of_job("k-means");
  facts.add_corpus(corpus);
  facts.add_filter(options.filter);
  facts.add_unless_zero("`k`", options.k);
  facts.add("`is_spherical`", options.is_spherical);
  facts.add_unless_zero("`rounds`", options.rounds);
  facts.add("`sample_starts`", options.sample_starts);
  facts.add_unless_zero("`seed`", options.seed);
  return std::move(facts.identity);
}

JobIdentity identify_job(std::span<const std::string> parts, const MergeOptions& options) {
  auto facts = FactWriter::of_job("merge");
  facts.add_files("the parts", {parts.begin(), parts.end()});
  facts.add("`k`", options.k);
  facts.add("`rows`", options.rows);
  return std::move(facts.identity);
}

JobIdentity with_output(JobIdentity identity, const OutputOptions* output) {
  FactWriter facts{std::move(identity)};
  if (output != nullptr) {
    facts.add("`format`", output->format);
    facts.add("`scores_out`", output->scores_path);
    facts.add("`run_name`", output->run_name);
    facts.add("`show`", fmt::to_string(fmt::join(output->show, ",")));
    facts.add("`output_header`", output->has_header);
  }
  return std::move(facts.identity);
}

}  // namespace hrxdb
