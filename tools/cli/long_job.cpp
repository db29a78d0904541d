#include "cli/long_job.h"

#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <filesystem>

#include "base/errors.h"
#include "search/ranks/tree.h"

namespace hrxdb::cli {
namespace {

std::string host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  ::gethostname(name.data(), name.size() - 1);
  return name.data();
}

void require_shared_files(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    std::error_code missing;
    if (path != "-" && !path.starts_with("/dev/fd/") && path != "/dev/stdin" &&
        !is_other(std::filesystem::status(path, missing))) {
      continue;
    }
    throw usage_error(path + ": with --mpi each rank opens the corpus, so it cannot come from a stream");
  }
}

}  // namespace

LongJob::LongJob(Tool& tool, SearchArgs& args) : tool_{tool}, args_{args} {
  tool.section("Long jobs");
  tool.flag("--resume", resume_,
            "Continue an interrupted run from its checkpoint, if there is one; needs -o");
  tool.flag("--mpi", mpi_, "Split the job among the MPI ranks that mpirun or srun started");
}

bool LongJob::serve() {
  if (!mpi_) return false;
  auto& tree = tool_.keep<ranks::Tree>();
  tool_.at_end([&tree](std::optional<int> failure) { failure ? tree.abort(*failure) : tree.finish(); });
  if (tree.rank() == 0) {
    if (tool_.given("--index")) {
      throw usage_error("--index does not go with --mpi, which is for exact search");
    }
    require_shared_files(args_.corpus.paths);
    const auto split = args_.reads_queries() ? ranks::Split::kRows : ranks::Split::kQueries;
    args_.spread = [&tree, split](const Corpus& corpus, RowRange rows, const DeviceOptions& options) {
      return tree.make_searcher(corpus, rows, split, options);
    };
    return false;
  }
  try {
    args_.device.options.expected_metric = args_.rules.metric;
    tree.serve(args_.corpus.options, args_.device.options);
  } catch (const Error& error) {
    throw Error{error.kind(), fmt::format("rank {} on {}: {}", tree.rank(), host_name(), error.what()),
                error.hint()};
  }
  return true;
}

CheckpointKeeper LongJob::start() {
  args_.check();
  return {tool_, args_, resume_};
}

}  // namespace hrxdb::cli
