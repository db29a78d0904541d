// Saves a checkpoint in an order that survives a crash at any point: first the outputs, then the file with
// their lengths and checksums.
#include "jobs/resume/checkpoint.h"

#include <unistd.h>

#include <climits>
#include <filesystem>
#include <utility>

#include "base/errors.h"
#include "jobs/resume/journal_folder.h"
#include "jobs/resume/partial_file.h"

namespace hrxdb {
namespace {

constexpr double kCheckSeconds = 1;

// Why the job can keep no checkpoints, if it cannot.
std::optional<std::string> obstacle(const JobIdentity& identity, const std::string& base,
                                    const OutputOptions* output) {
  if (base.empty()) return "the checkpoint has no path";
  for (const std::string& path :
       {base, output != nullptr ? output->path : "", output != nullptr ? output->scores_path : ""}) {
    if (path.empty()) continue;
    if (!OutputFile::target_of(path)) return "the output does not go to a regular file";
    // The longest name that we may create is that of the temporary scores beside a bigann file.
    const std::filesystem::path longest = Checkpoint::partial_path(path + ".scores");
    if (longest.filename().native().size() > NAME_MAX) return "the output's name is too long";
  }
  if (identity.piped_input()) return *identity.piped_input() + " does not come from a regular file";
  return std::nullopt;
}

}  // namespace

std::string Checkpoint::path_for(const std::string& output_path) {
  return OutputFile::target_of(output_path).value_or(output_path) + ".hrxdb-checkpoint";
}

std::string Checkpoint::partial_path(const std::string& output_path) {
  return OutputFile::target_of(output_path).value_or(output_path) + ".hrxdb-partial";
}

Checkpoint::Checkpoint(JobIdentity identity, const std::optional<CheckpointOptions>& wanted,
                       const OutputOptions* output)
    : identity_{std::move(identity)} {
  if (!wanted) return;
  const CheckpointOptions& options = *wanted;
  if (!(options.interval_seconds > 0)) throw usage_error("the interval between checkpoints must be positive");
  const std::string base = options.path.empty() && output != nullptr ? output->path : options.path;
  if (const auto reason = obstacle(identity_, base, output)) {
    if (options.resume)
      throw usage_error("`resume` cannot work, as " + *reason, "name files, and give `output` FILE");
    return;
  }
  path_ = path_for(base);
  interval_seconds_ = options.interval_seconds;
  const std::string folder = OutputFile::target_of(base).value_or(base) + ".hrxdb-passes";
  journal_ = std::make_unique<JournalFolder>(identity_, folder, options.resume, interval_seconds_);
  if (::access(path_.c_str(), F_OK) != 0) return;
  would_replace_older_ = !options.resume;
  if (would_replace_older_) return;
  facts_ = identity_.facts();
  start_ = CheckpointFile::read(path_, facts_);
  bad_queries_ = start_.bad_queries;
  saved_ = start_.position.done;
}

Checkpoint::~Checkpoint() = default;

std::shared_ptr<OutputFile> Checkpoint::open(const std::string& path, OutputFile::Content content,
                                             std::uint64_t header_bytes) {
  if (!is_kept()) return std::make_shared<OutputFile>(path, content);
  const std::scoped_lock lock{save_mutex_};
  const bool is_scratch = content == OutputFile::Content::kScratch;
  if (is_scratch) content = OutputFile::Content::kPatched;  // A scratch file must survive a restart too.
  const bool goes_on = start().done > 0;
  if (goes_on && outputs_.size() >= start_.outputs.size()) throw cannot_resume(path_, "it lacks " + path);
  const CheckpointFile::Prefix* saved = goes_on ? &start_.outputs[outputs_.size()] : nullptr;
  auto file =
      outputs_.emplace_back(std::make_unique<PartialFile>(path, content, header_bytes, saved))->file();
  if (is_scratch) file->make_private();
  return file;
}

void Checkpoint::mark(JobPosition position) {
  if (since_check_.seconds() >= kCheckSeconds) {
    identity_.check_unchanged();
    since_check_ = {};
  }
  if (!is_kept()) return;
  CheckpointFile latest{std::move(position), bad_queries_};
  for (const auto& output : outputs_) {
    output->file()->flush();
    latest.outputs.push_back({output->file()->size()});
  }
  const std::scoped_lock lock{mark_mutex_};
  if (failure_) std::rethrow_exception(failure_);
  unsaved_ = std::move(latest);
  journal_->on_mark();
}

std::uint64_t Checkpoint::save() {
  const std::scoped_lock saving{save_mutex_};
  std::unique_lock marks{mark_mutex_};
  std::optional<CheckpointFile> latest = std::exchange(unsaved_, std::nullopt);
  if (!latest || failure_) return saved_;
  marks.unlock();
  try {
    write(std::move(*latest));
  } catch (...) {
    // The system reports a failed write only once, so keep the error and fail the job at its next mark.
    marks.lock();
    failure_ = std::current_exception();
  }
  return saved_;
}

void Checkpoint::write(CheckpointFile latest) {
  if (facts_.empty()) facts_ = identity_.facts();
  identity_.check_unchanged();
  if (would_replace_older_) ::unlink(path_.c_str());  // Its partial outputs are about to be replaced.
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    latest.outputs[i] = outputs_[i]->keep(latest.outputs[i].bytes);
  }
  latest.write(path_, facts_);
  would_replace_older_ = false;
  saved_ = latest.position.done;
  journal_->on_save();
}

void Checkpoint::finish(const std::function<void()>& commit) {
  const std::scoped_lock lock{save_mutex_, mark_mutex_};
  if (failure_) std::rethrow_exception(failure_);
  identity_.check_unchanged();
  unsaved_.reset();
  commit();
  if (journal_) journal_->remove_all();
  saved_ = 0;
  if (!is_kept() || (!outputs_.empty() && !outputs_.front()->remove()))
    return;  // Another run is using the files.
  ::unlink(path_.c_str());
  for (const auto& output : outputs_) output->remove();
}

}  // namespace hrxdb
