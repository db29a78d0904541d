// Implements run_maxsim() of bench.h, and checks some queries' hits by brute force.
#include <vector>

#include "base/bytes.h"
#include "base/errors.h"
#include "base/stopwatch.h"
#include "bench/bench.h"
#include "bench/check.h"
#include "store/corpus_impl.h"

namespace hrxdb::bench {
namespace {

Timings time_documents(const Trial& trial, const DeviceOptions& device, std::uint64_t checks,
                       Parallel& parallel) {
  const Workload& workload = trial.workload;
  const std::vector<float> queries = trial.queries.first(workload.batch * kQueryVectors, parallel);
  const std::vector<std::uint32_t> lengths(workload.batch, kQueryVectors);
  Searcher searcher{trial.corpus, device};
  Results results;
  Timings timings;
  for (std::uint64_t round = 0; round < workload.warmups + workload.samples; ++round) {
    const Stopwatch watch;
    searcher.search(queries, lengths, {}, trial.options, results);
    (round < workload.warmups ? timings.warmups : timings.search).push_back(watch.seconds());
  }
  timings.stats = searcher.stats();

  const std::size_t size = std::size_t{kQueryVectors} * workload.dims;
  for (std::uint64_t i = 0; checks > 0 && i < workload.batch;
       i += kernels::ceil_div(workload.batch, checks)) {
    const auto query = std::span{queries}.subspan(i * size, size);
    timings.against_reference.compare(i, results.hits(i),
                                      reference_maxsim(trial.corpus, query, trial.options, parallel));
  }
  return timings;
}

}  // namespace

void run_maxsim(cli::Tool& tool, const Args& args, const Workload& workload, Parallel& parallel) {
  if (tool.given("--metric")) throw usage_error("MaxSim is timed with --workload maxsim, and no --metric");
  allow_only(tool, workload, "--batch -k --dims --check --schedule --memory");
  const Distribution distribution{.seed = args.seed};
  const Corpus vectors = GeneratedCorpora{distribution}.get(
      saturating_multiply(workload.rows, kDocumentVectors), workload.dims, parallel);
  const RowBlock block = vectors.impl().blocks().front();
  const std::vector<std::uint32_t> lengths(workload.rows, kDocumentVectors);
  const Trial trial{workload,
                    Corpus::from_memory({.values = block.data,
                                         .dtype = block.dtype,
                                         .rows = block.rows,
                                         .dims = block.dims,
                                         .lengths = lengths}),
                    QueryGenerator::gaussian(distribution, workload.dims)};

  Measurement measurement;
  measurement.corpus_name = "generated";
  measurement.seed = args.seed;
  measurement.device = args.device;
  for (const std::string& schedule : args.schedules.empty() ? std::vector<std::string>{""} : args.schedules) {
    measurement.device.schedule = schedule;
    measurement.timings = time_documents(trial, measurement.device, args.checked_queries, parallel);
    publish(tool, trial, measurement);
  }
}

}  // namespace hrxdb::bench
