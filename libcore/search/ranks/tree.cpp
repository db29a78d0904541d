// Joins the MPI job, gives each rank a device and a share of the work, and combines their engines.
#include "search/ranks/tree.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <utility>

#include "base/allowance.h"
#include "base/errors.h"
#include "base/module.h"
#include "base/stopwatch.h"
#include "base/text.h"
#include "search/device.h"
#include "search/engines/decoding.h"
#include "search/ranks/remote.h"
#include "search/ranks/remote_cells.h"
#include "search/searcher_impl.h"
#include "store/corpus_impl.h"

namespace hrxdb::ranks {
namespace {

using Place = backend::Ranks::Place;

// What a child is to load. The names of its files follow.
struct LoadRequest {
  RowRange rows;  // Counted from the start of those files.
  std::uint64_t file_rows = 0;
  std::size_t files = 0;
  std::uint32_t dims = 0;  // As in ReadOptions, like the next three.
  std::uint32_t prefix = 0;
  bool skip_bad = false;
  bool documents = false;
  Split split = Split::kRows;
  std::uint64_t expected_queries = 0;
};

// How many ranks the launcher says that it has started. The innermost launcher comes first.
std::uint64_t launched_ranks() {
  for (const char* name :
       {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MV2_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    if (const char* value = std::getenv(name)) return parse_count(value).value_or(1);
  }
  const char* rank = std::getenv("PMIX_RANK");
  return rank != nullptr ? parse_count(rank).value_or(0) + 1 : 1;
}

backend::Ranks& join() {
  const std::uint64_t launched = launched_ranks();
  const ModuleSymbol symbol = load_module("mpi", backend::kRanksEntryName);
  if (symbol.address == nullptr) throw device_error("cannot use MPI: " + symbol.problem, symbol.hint);
  backend::Ranks& ranks = *reinterpret_cast<backend::RanksEntry*>(symbol.address)();
  // Under the launcher of a different MPI implementation, each process believes that it is alone, and would
  // do the whole job.
  if (launched > 1 && ranks.in_job().count == 1) {
    ranks.finish();
    throw device_error(
        fmt::format("cannot use MPI: the launcher has started {} ranks, but this one sees no other",
                    launched),
        "use the mpirun of the MPI that hrxdb was built with, or srun --mpi=pmix");
  }
  return ranks;
}

void assign(const Link& child, Call call, const Corpus& corpus, RowRange rows, Split split,
            std::uint64_t expected_queries) {
  std::span files{&corpus.impl().segment_of(rows.begin), &corpus.impl().segment_of(rows.end - 1) + 1};
  // A file of lengths describes all the files together.
  if (!corpus.impl().origins.front().lengths.empty()) files = corpus.impl().segments;
  const std::uint64_t first = files.front().first_row;
  // Files that are cut to a prefix may each have another width, so only the user can state one.
  const bool is_cut = corpus.impl().whole_dims != 0;
  child.send(call);
  child.send(LoadRequest{.rows = {rows.begin - first, rows.end - first},
                         .file_rows = files.back().first_row + files.back().values.rows - first,
                         .files = files.size(),
                         .dims = is_cut ? corpus.impl().origins.front().options.dims : corpus.dims(),
                         .prefix = is_cut ? corpus.dims() : 0,
                         .skip_bad = corpus.impl().skip_bad,
                         .documents = corpus.has_documents(),
                         .split = split,
                         .expected_queries = expected_queries});
  for (const Segment& file : files) child.send_list(file.name);
}

Corpus open_assigned(const Link& parent, const LoadRequest& request, ReadOptions options) {
  std::vector<std::string> paths(request.files);
  for (std::string& path : paths) path = parent.receive_list();
  options.dims = request.dims;
  options.prefix = request.prefix;
  options.skip_bad = request.skip_bad;
  options.documents = request.documents;
  options.ids_path.clear();
  options.order = FileOrder::kGiven;
  options.warn = {};  // Rank 0 has already given the same warnings.
  Corpus corpus = Corpus::open(paths, options);
  if (corpus.rows() != request.file_rows) {
    throw data_error(fmt::format("{}: found {} rows from this file on, but rank 0 found {}", corpus.name(),
                                 corpus.rows(), request.file_rows),
                     "every host must have the same files under the same names");
  }
  return corpus;
}

// Divides `rows` among `count` ranks, and returns where the first `ranks` shares end. It is rounded down to a
// group of sketch codes, as stored sketches cannot be split within a group.
std::uint64_t cut(const Corpus& corpus, RowRange rows, unsigned ranks, unsigned count) {
  if (ranks == count) return rows.end;
  const std::uint64_t row = rows.begin + rows.size() / count * ranks + rows.size() % count * ranks / count;
  return std::max(rows.begin,
                  row - (row - corpus.impl().segment_of(row).first_row) % kernels::cpu::kCodeGroupRows);
}

// Picks a rank's device. A host's ranks take the listed devices round-robin, and likewise the usable GPUs if
// a name has no ordinal.
Device own_device(const std::string& names, Place host, unsigned threads) {
  const std::vector<std::string_view> list = split(names, ',');
  const std::string name{list[host.rank % list.size()]};
  Device first = find_devices(name, threads).front();
  if (first.is_cpu() || name.find(':') != std::string::npos) return first;
  const std::string kind = first.name.substr(0, first.name.find(':'));
  std::vector<std::size_t> usable;
  for (std::size_t ordinal = 0; const DeviceInfo& info : devices_of(kind)) {
    if (info.problem.empty()) usable.push_back(ordinal);
    ++ordinal;
  }
  const std::size_t turn = host.rank / list.size() % usable.size();
  return find_devices(fmt::format("{}:{}", kind, usable[turn]), threads).front();
}

// How many of the host's ranks divide the device's memory.
unsigned count_sharers(const Device& device, const std::string& names, const backend::Ranks& ranks) {
  const unsigned count = ranks.on_host().count;
  if (device.is_cpu()) return count;
  unsigned sharers = 0;
  for (unsigned rank = 0; rank < count; ++rank)
    sharers += own_device(names, {rank, count}, 1).name == device.name ? 1 : 0;
  return std::min(sharers, ranks.ranks_with_same_gpus());
}

// Returns use(device, the ranks that share it, options) for this rank's device and its share of the host.
template <typename Use>
auto with_own_device(const Corpus& corpus, RowRange rows, const backend::Ranks& ranks,
                     const DeviceOptions& given, const Use& use) {
  DeviceOptions options = given;
  const Place host = ranks.on_host();
  if (options.threads == 0) {
    // A launcher may bind each rank to its own cores, or let all of a host's ranks share them. A CPU quota is
    // always shared.
    options.threads =
        std::clamp(std::min(ranks.host_cpus(), cpu_quota()) / host.count, 1U, available_threads());
  }
  return with_cpu_fallback(options, repays_gpu(corpus, options, rows), [&](const std::string& names) {
    const Device device = own_device(names, host, options.threads);
    return use(device, count_sharers(device, names, ranks), options);
  });
}

Placement place_exact(const Corpus& corpus, RowRange rows, const Device& device, unsigned sharers,
                      const DeviceOptions& options) {
  const auto make = [device, sharers](const backend::Source& source, const DeviceOptions& own) {
    return engines::within_budget(source, device, {source, device, own, sharers}, own);
  };
  return {device.name, engines::decoding(corpus, rows, device.is_cpu(), make, options)};
}

void send_index(const Link& child, const RankIndex& index) {
  child.send_list(index.path);
  child.send(index.probes);
  child.send(index.rerank);
}

RankIndex receive_index(const Link& parent) {
  return {parent.receive_list(), parent.receive<std::uint32_t>(), parent.receive<std::uint64_t>()};
}

}  // namespace

Tree::Tree(IndexPlacer place_index) : ranks_{join()}, place_index_{place_index} {}

std::vector<Tree::Branch> Tree::branches() const {
  const auto [rank, count] = ranks_.in_job();
  const unsigned end = rank == 0 ? count : std::min(count, rank + (1U << std::countr_zero(rank)));
  std::vector<Branch> all;
  for (unsigned step = 1; rank + step < end; step *= 2) {
    all.push_back({rank + step, std::min(step, end - rank - step)});
  }
  return all;
}

Placement Tree::spread(const Corpus& corpus, RowRange rows, Split split, const DeviceOptions& options) {
  std::vector<Branch> members = branches();
  members.insert(members.begin(), {rank(), 1});
  const unsigned count = members.back().first + members.back().count - rank();
  const auto rows_of = [&](const Branch& member) {
    const unsigned before = member.first - rank();
    if (split == Split::kQueries) return rows;
    return RowRange{cut(corpus, rows, before, count), cut(corpus, rows, before + member.count, count)};
  };
  const auto queries_of = [&](const Branch& member) {
    return split == Split::kQueries ? options.expected_queries / count * member.count
                                    : options.expected_queries;
  };
  std::erase_if(members, [&](const Branch& member) { return rows_of(member).empty(); });

  // Send the children their shares first, so that they load while this rank does.
  for (const Branch& member : members) {
    if (member.first != rank()) {
      assign({ranks_, member.first}, Call::kLoad, corpus, rows_of(member), split, queries_of(member));
      send_index({ranks_, member.first}, index_);
    }
  }
  const backend::Source source = lazy_source_of(corpus);
  std::string devices;
  std::vector<engines::Shard> shards;
  std::vector<engines::Replica> replicas;
  for (const Branch& member : members) {
    const RowRange own = rows_of(member);
    Placement part;
    if (member.first == rank()) {
      DeviceOptions own_options = options;
      own_options.expected_queries = queries_of(member);
      part = with_own_device(corpus, own, ranks_, own_options,
                             [&](const Device& device, unsigned sharers, DeviceOptions given) {
                               if (index_.path.empty())
                                 return place_exact(corpus, own, device, sharers, given);
                               given.device = device.name;
                               return place_index_(corpus, index_, given);
                             });
    } else {
      const Link child{ranks_, member.first};
      part = {child.receive_list(), remote_engine(child, source.slice(own), options.threads)};
    }
    if (members.size() == 1) return part;
    devices += (devices.empty() ? "" : ",") + part.device;
    if (split == Split::kRows) {
      shards.emplace_back(RowRange{own.begin - rows.begin, own.end - rows.begin}, std::move(part.engine));
    } else {
      replicas.push_back({std::move(part.engine), static_cast<double>(member.count)});
    }
  }
  return {devices, split == Split::kRows ? engines::in_shards(source.slice(rows), std::move(shards), options)
                                         : engines::in_replicas(source.slice(rows), std::move(replicas))};
}

Searcher Tree::make_searcher(const Corpus& corpus, RowRange rows, Split split, const DeviceOptions& options,
                             RankIndex index) {
  index_ = std::move(index);
  rows = rows & RowRange{0, corpus.rows()};
  if (rows.empty()) return {corpus, rows, options};
  const Stopwatch watch;
  Placement placement = spread(corpus, rows, split, options);
  placement.engine = engines::at_rows(lazy_source_of(corpus), rows, std::move(placement.engine), options);
  Searcher searcher = searcher_around(corpus, std::move(placement), options);
  searcher.impl().rows = rows;
  if (!index_.path.empty()) searcher.impl().set_approximate();
  searcher.impl().stats.seconds["start"] = watch.seconds();
  return searcher;
}

std::unique_ptr<CellWorker> Tree::spread_join(const Corpus& corpus, const backend::JoinRule& rule,
                                              DeviceOptions options) {
  const RowRange rows{0, corpus.rows()};
  options.expected_queries = corpus.rows() / ranks_.in_job().count;
  for (const Branch& branch : branches()) {
    const Link child{ranks_, branch.first};
    assign(child, Call::kJoin, corpus, rows, Split::kRows, 0);
    child.send(rule);
  }
  return with_own_device(
      corpus, rows, ranks_, options, [&](const Device& device, unsigned sharers, const DeviceOptions& own) {
        const backend::Source source = source_of(corpus);
        const engines::Budget budget{source, device, own, sharers};
        return make_cell_worker(source, rule, device, budget.bytes, ranks_.in_job().count == 1, own);
      });
}

std::vector<std::unique_ptr<CellWorker>> Tree::make_cell_workers(const Corpus& corpus,
                                                                 const backend::JoinRule& rule,
                                                                 const DeviceOptions& options) {
  std::vector<std::unique_ptr<CellWorker>> workers;
  workers.push_back(spread_join(corpus, rule, options));
  for (unsigned other = 1; other < ranks_.in_job().count; ++other)
    workers.push_back(remote_cell_worker({ranks_, other}));
  return workers;
}

void Tree::serve(ReadOptions read, DeviceOptions options) {
  const Link parent{ranks_, rank() & (rank() - 1)};
  auto call = parent.receive<Call>();
  if (call == Call::kJoin) {
    const Corpus corpus = open_assigned(parent, parent.receive<LoadRequest>(), read);
    serve_cell_worker({ranks_, 0}, *spread_join(corpus, parent.receive<backend::JoinRule>(), options));
    call = parent.receive<Call>();
  }
  if (call == Call::kEnd) return;
  const auto request = parent.receive<LoadRequest>();
  const Corpus corpus = open_assigned(parent, request, std::move(read));
  index_ = receive_index(parent);
  options.expected_queries = request.expected_queries;
  const Placement placement = spread(corpus, request.rows, request.split, options);
  parent.send_list(placement.device);
  serve_engine(parent, *placement.engine, lazy_source_of(corpus).slice(request.rows));
}

void Tree::finish() {
  for (const Branch& branch : branches()) Link{ranks_, branch.first}.send(Call::kEnd);
  ranks_.finish();
}

}  // namespace hrxdb::ranks
