#include "jobs/resume/checkpoint.h"

#include <unistd.h>

#include <cmath>
#include <utility>

#include "jobs/resume/journal_folder.h"
#include "jobs/resume/partial_file.h"

namespace hrxdb {
namespace {

constexpr double kCheckSeconds = 1;

}  // namespace

std::string Checkpoint::path_for(const std::string& output_path) {
  return OutputFile::target_of(output_path).value_or(output_path) + ".hrxdb-checkpoint";
}

std::string Checkpoint::partial_path(const std::string& output_path) {
  return OutputFile::target_of(output_path).value_or(output_path) + ".hrxdb-partial";
}

Checkpoint::Checkpoint(JobIdentity identity, const std::string& output_path, Mode mode,
                       double interval_seconds)
    : identity_{std::move(identity)},
      path_{path_for(output_path)},
      mode_{mode},
      interval_seconds_{is_kept() ? interval_seconds : INFINITY} {
  if (!is_kept()) return;
  const std::string folder = OutputFile::target_of(output_path).value_or(output_path) + ".hrxdb-passes";
  journal_ = std::make_unique<JournalFolder>(identity_, folder, mode == Mode::kResume, interval_seconds);
  if (::access(path_.c_str(), F_OK) != 0) return;
  has_stranger_ = mode != Mode::kResume;
  if (has_stranger_) return;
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
  if (is_scratch) content = OutputFile::Content::kPatched;  // It must be kept too.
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
    // The system reports lost writes only once, so the job must not go on as if nothing had happened.
    marks.lock();
    failure_ = std::current_exception();
  }
  return saved_;
}

void Checkpoint::write(CheckpointFile latest) {
  if (facts_.empty()) facts_ = identity_.facts();
  identity_.check_unchanged();
  if (has_stranger_) ::unlink(path_.c_str());  // Its files are about to go.
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    latest.outputs[i] = outputs_[i]->keep(latest.outputs[i].bytes);
  }
  latest.write(path_, facts_);
  has_stranger_ = false;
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
  if (outputs_.empty() || !outputs_.front()->remove()) return;  // What is there is another run's.
  ::unlink(path_.c_str());
  for (const auto& output : outputs_) output->remove();
}

std::shared_ptr<OutputFile> open_output(Checkpoint* checkpoint, const std::string& path,
                                        OutputFile::Content content, std::uint64_t header_bytes) {
  if (checkpoint == nullptr) return std::make_shared<OutputFile>(path, content);
  return checkpoint->open(path, content, header_bytes);
}

}  // namespace hrxdb
