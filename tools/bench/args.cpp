// Declares the options of hrxdb-bench, and applies them to the preset workloads.
#include "bench/args.h"

#include <charconv>
#include <utility>

#include "base/errors.h"
#include "base/text.h"
#include "cli/allowed.h"

namespace hrxdb::bench {
namespace {

std::vector<Workload> find_workloads(const std::string& names) {
  if (names.empty()) return {Workload{}};
  std::vector<Workload> workloads;
  for (const std::string_view name : split(names, ',')) {
    if (name == "all") {
      workloads.insert(workloads.end(), main_workloads().begin(), main_workloads().end());
    } else {
      workloads.push_back(find_workload(name));
    }
  }
  return workloads;
}

// Stores "1%" as 0.01.
cli::Value percentage(double& share) {
  return {.store =
              [&share](const std::string& text) {
                double percent = -1;
                const char* rest = std::from_chars(text.data(), text.data() + text.size(), percent).ptr;
                share = percent / 100;
                return std::string_view{rest} == "%" && share >= 0 && share <= 1;
              },
          .expected = "a share from 0% to 100%"};
}

}  // namespace

template <class Field>
const cli::Option& WorkloadArgs::add_override(cli::Tool& tool, std::string_view spelling,
                                              Field Workload::* field, cli::Value value, std::string help) {
  const cli::Option& option = tool.option(spelling, std::move(value), std::move(help));
  overrides_.emplace_back([this, &option, field](Workload& workload) {
    if (option.given) workload.*field = given_.*field;
  });
  return option;
}

WorkloadArgs::WorkloadArgs(cli::Tool& tool) {
  tool.section("Workload");
  tool.option(
      "--workload NAME,...", cli::suggesting(cli::text(names_), workload_names()),
      "Presets to run: one, one-deep, sixty, page, bulk, bulk-100, bulk-deep, narrow, graph, or all "
      "for those nine; also bulk-threshold, bulk-exclude, bulk-half, bulk-sparse, bulk-groups, "
      "prefix, match, maxsim, hamming, vote, vote-hamming, top-100, top-1000, sort, scan, compact, sum and "
      "join. Other "
      "options override a preset's settings");
  generate_ = &add_override(
      tool, "--generate ROWS", &Workload::rows, cli::count(given_.rows, 1),
      "Number of random FP16 rows to generate (default: 10M); --dims sets their dimensions (default: 384)");
  add_override(tool, "--batch N", &Workload::batch, cli::count(given_.batch, 1, kMaxBatch),
               "Number of queries per search (default: 1)");
  add_override(tool, "-k N", &Workload::k, cli::hit_count(given_.k),
               "Number of hits per query (default: 10)");
  add_override(tool, "--metric NAME", &Workload::metric, cli::unlisting(cli::metric(given_.metric), "maxsim"),
               "Similarity or distance metric (default: cosine)");
  add_override(tool, "--exclude-first N", &Workload::exclude_first, cli::count(given_.exclude_first),
               "Exclude the first N rows");
  add_override(tool, "--exclude-best N", &Workload::exclude_best, cli::count(given_.exclude_best),
               "Exclude each query's N nearest rows from its results");
  add_override(tool, "--threshold-hits N", &Workload::threshold_hits, cli::count(given_.threshold_hits, 1),
               "Use a score threshold that about N rows per query pass; without -k, return them all");
  add_override(tool, "--filter SHARE", &Workload::filter, percentage(given_.filter),
               "Search only this percentage of the rows, such as 1%");
  add_override(tool, "--groups N", &Workload::groups, cli::count(given_.groups, 1),
               "Put the rows in N random groups, and find the best row of each of the top k groups");
  overrides_.emplace_back([&tool](Workload& workload) {
    if (workload.threshold_hits > 0 && !tool.given("-k")) workload.k = kAllRows;
  });
  add_override(tool, "--warmups N", &Workload::warmups, cli::count(given_.warmups, 0, kMaxSamples),
               "Number of untimed warm-up searches (default: 3)");
  add_override(tool, "--samples N", &Workload::samples, cli::count(given_.samples, 1, kMaxSamples),
               "Number of timed searches (default: 30)");
}

std::vector<Workload> WorkloadArgs::resolve(const cli::CorpusArgs& corpus) const {
  if (generate_->given && !corpus.paths.empty()) {
    throw usage_error("--generate and a CORPUS both name the rows", "give only one of them");
  }
  corpus.refuse_options_without_files("--dims --prefix");
  std::vector<Workload> workloads = find_workloads(names_);
  for (Workload& workload : workloads) {
    for (const auto& apply : overrides_) apply(workload);
    if (corpus.options.dims != 0) workload.dims = corpus.options.dims;
    if (corpus.options.prefix != 0) workload.prefix = corpus.options.prefix;
  }
  return workloads;
}

TrialArgs::TrialArgs(cli::Tool& tool) : workloads{tool}, corpus{tool, "CORPUS", /*required=*/false} {
  cli::declare_device(tool, device, &schedules);
  tool.section("Data");
  tool.option("--like FILE", cli::path(like_path),
              "Generate rows and queries with the mean and covariance of this file's vectors");
  tool.option("--clusters N", cli::count(clusters, 1), "Generate rows and queries around N Gaussian centres");
  tool.option("--order NAME", cli::choice(arrangement.order, {"given", "ascending"}),
              "Row order: as given (the default), or from worst to best match for the first query");
  tool.option(
      "--copies SHARE", percentage(arrangement.copies),
      "Replace this percentage of the rows, such as 1%, with copies of the first query's nearest row");
  tool.option("-q, --queries FILE", cli::path(queries_path),
              "Take the queries from this file, in order (default: generated ones, or rows of the CORPUS)");
  tool.option("--seed N", cli::count(seed), "Seed of the generated rows and queries (default: 1)");
  tool.section("Measurement");
  tool.option("--check N", cli::count(checked_queries, 0, kMaxSamples),
              "Number of timed queries to check against a brute-force CPU search (default: 16)");
}

JobFiles TrialArgs::files() {
  JobFiles inputs = corpus.files();
  inputs.reads("--like", like_path);
  inputs.reads("the queries", queries_path);
  return inputs;
}

Args::Args(cli::Tool& tool) : TrialArgs{tool} {
  tool.option("--one-by-one N", cli::count(one_by_one),
              "Number of a batch's queries to time again, one at a time (default: 32)");
  tool.option("--save-data DIR", cli::path(data_folder),
              "Save the rows, queries and hits in DIR, as .npy files");
}

void allow_only(const cli::Tool& tool, const Workload& workload, const std::string& options) {
  cli::allow_only(tool, workload.name,
                  "--workload --generate --warmups --samples --seed --device --threads " + options);
}

}  // namespace hrxdb::bench
