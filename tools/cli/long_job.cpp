// Joins the MPI ranks, and connects a job's checkpoints to the process's signals.
#include "cli/long_job.h"

#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>

#include "base/decimal.h"
#include "base/errors.h"
#include "base/printing.h"
#include "cli/signals.h"

namespace hrxdb::cli {
namespace {

std::string host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  ::gethostname(name.data(), name.size() - 1);
  return name.data();
}

double interval_seconds() {
  constexpr const char* kVariable = "HRXDB_CHECKPOINT_SECONDS";
  const char* const text = std::getenv(kVariable);
  if (text == nullptr || *text == '\0') return CheckpointOptions{}.interval_seconds;
  if (const auto seconds = parse_number(text); seconds > 0) return *seconds;
  throw usage_error(fmt::format("{} is \"{}\", but a positive number is expected", kVariable, text));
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
  auto& ranks = tool_.keep<MpiJob>();
  tool_.at_end([&ranks](std::optional<int> failure) { failure ? ranks.abort(*failure) : ranks.finish(); });
  args_.options.mpi = &ranks;
  if (ranks.rank() == 0) return false;
  try {
    args_.options.device.expected_metric = args_.options.metric.value_or(Metric::kCosine);
    ranks.serve(args_.corpus.options, args_.options.device);
  } catch (const Error& error) {
    throw Error{error.kind(), fmt::format("rank {} on {}: {}", ranks.rank(), host_name(), error.what()),
                error.hint()};
  }
  return true;
}

JobControl LongJob::control() {
  const auto on_cancelled = [this](std::uint64_t done) {
    if (done > 0) {
      tool_.console().set_status({});
      tool_.console().print_line(fmt::format("{}: stopped with {} {} done", tool_.command().name,
                                             with_commas(done),
                                             args_.queries.path.empty() ? "rows" : "queries"));
      tool_.console().print_line("hint: the same command with --resume goes on from there");
    }
    end_if_stopped();
  };
  JobControl control = tool_.job_control();
  control.is_cancelled = is_stopped;
  control.checkpoint = {.resume = resume_,
                        .interval_seconds = interval_seconds(),
                        .on_start = defer_stop_signals,
                        .on_cancelled = on_cancelled};
  return control;
}

}  // namespace hrxdb::cli
