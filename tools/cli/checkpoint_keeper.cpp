#include "cli/checkpoint_keeper.h"

#include <fmt/format.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <filesystem>

#include "base/decimal.h"
#include "base/errors.h"
#include "base/text.h"
#include "cli/progress.h"
#include "formats/input_paths.h"
#include "hrxdb/devices.h"

namespace hrxdb::cli {
namespace {

constexpr double kIntervalSeconds = 30;
constexpr const char* kIntervalVariable = "HRXDB_CHECKPOINT_SECONDS";

// Any option that is not named here is taken to change the output, so a new one is safe by default.
bool changes_output(const Option& option) {
  return !has_word("Device General", option.section) &&
         !has_word("--output --stats --resume --mpi", option.name());
}

double interval_seconds() {
  const char* const text = std::getenv(kIntervalVariable);
  if (text == nullptr || *text == '\0') return kIntervalSeconds;
  const auto seconds = parse_number(text);
  if (seconds > 0) return *seconds;
  throw usage_error(fmt::format("{} is \"{}\", but a positive number is expected", kIntervalVariable, text));
}

std::vector<std::string> expand(const std::vector<std::string>& paths, ReadOptions options) {
  options.warn = {};  // Opening them will.
  return expand_paths(paths, options);
}

JobIdentity identify(const Command& command, const SearchArgs& args) {
  JobIdentity identity;
  identity.add_option("the tool", command.name + " " + version());
  for (const Option& option : command.options) {
    if (!option.given || !changes_output(option) || option.name() == "--queries") continue;
    if (option.is_operand()) {
      identity.add_files(option.name(), expand(option.texts, args.corpus.options));
    } else if (option.value.names_files && option.name() != "--scores-out") {
      identity.add_files(option.name(), option.texts);
    } else {
      identity.add_option(option.name(),
                          option.is_flag() ? "" : fmt::format("{}", fmt::join(option.texts, " ")));
    }
  }
  // Queries from a pipe are checked as the job passes over those that are done.
  const QueryOptions& queries = args.queries.options;
  std::error_code missing;
  if (args.reads_queries() && queries.path != "-" &&
      !is_other(std::filesystem::status(queries.path, missing))) {
    identity.add_files("--queries", expand({queries.path}, queries.read));
  }
  return identity;
}

// Why the job can keep no checkpoints, or nothing.
std::optional<std::string> obstacle(const JobIdentity& identity, const ResultOptions& output) {
  for (const std::string& path : {output.path, output.scores_path}) {
    if (path.empty()) continue;
    if (!OutputFile::target_of(path)) return "the output does not go to a regular file";
    // The longest name is that of the scores which wait beside a bigann file.
    const std::filesystem::path longest = Checkpoint::partial_path(path + ".scores");
    if (longest.filename().native().size() > NAME_MAX) return "the output's name is too long";
  }
  if (identity.piped_input()) return *identity.piped_input() + " does not come from a regular file";
  return std::nullopt;
}

}  // namespace

CheckpointKeeper::CheckpointKeeper(Tool& tool, SearchArgs& args, bool resume)
    : tool_{tool}, unit_{args.reads_queries() ? "queries" : "rows"} {
  ResultOptions& output = args.output.options;
  const double interval = interval_seconds();
  JobIdentity identity = identify(tool.command(), args);
  auto mode = resume ? Checkpoint::Mode::kResume : Checkpoint::Mode::kStart;
  if (const auto reason = obstacle(identity, output)) {
    if (resume) throw usage_error("--resume cannot work, as " + *reason, "name files, and give -o FILE");
    mode = Checkpoint::Mode::kWatch;
  }
  output.checkpoint = &checkpoint_.emplace(std::move(identity), output.path, mode, interval);
  output.on_bad_query = [this, report = output.on_bad_query](const Error& error) {
    checkpoint_->count_bad_query();
    report(error);
  };

  if (checkpoint_->has_stranger()) {
    tool.warn(checkpoint_->path() + " will be replaced; to go on from it, stop this run and give --resume");
  }
  if (const std::uint64_t count = checkpoint_->bad_queries(); count > 0) {
    tool.complain(fmt::format("{}: {} bad {} came before this point", checkpoint_->path(), with_commas(count),
                              count == 1 ? "query" : "queries"));
  }
  if (!checkpoint_->is_kept()) return;
  stop_signals_.emplace();
  thread_ = std::thread{&CheckpointKeeper::keep, this};
}

CheckpointKeeper::~CheckpointKeeper() {
  if (!thread_.joinable()) return;
  stop_signals_->cancel();
  thread_.join();
}

void CheckpointKeeper::keep() {
  while (const auto signal = stop_signals_->wait(checkpoint_->interval_seconds())) {
    // Whoever has forgotten --resume gets the chance to stop without losing the older work.
    const bool spares_older = *signal != 0 && checkpoint_->has_stranger();
    const std::uint64_t done = spares_older ? 0 : checkpoint_->save();
    if (*signal == 0) continue;
    if (done > 0) {
      tool_.console().set_status({});
      tool_.console().print_line(
          fmt::format("{}: stopped with {} {} done", tool_.command().name, with_commas(done), unit_));
      tool_.console().print_line("hint: the same command with --resume goes on from there");
    }
    StopSignals::end_process(*signal);
  }
}

}  // namespace hrxdb::cli
