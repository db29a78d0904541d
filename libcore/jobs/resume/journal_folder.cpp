// Stores each journal entry as a CheckpointFile named after its key.
#include "jobs/resume/journal_folder.h"

#include <fmt/format.h>

#include <utility>

#include "base/errors.h"
#include "jobs/resume/checkpoint_file.h"

namespace hrxdb {

JournalFolder::Entry JournalFolder::find(std::uint64_t key) {
  std::error_code ignored;
  if (!resumes_ || !exists(path_of(key), ignored)) return {};
  try {
    CheckpointFile file = CheckpointFile::read(path_of(key), facts());
    return file.position.done == key ? std::move(file.position.state) : Entry{};
  } catch (const Error&) {
    return {};
  }
}

void JournalFolder::put(std::uint64_t key, Entry entry) {
  identity_.check_unchanged();
  std::error_code failure;
  create_directory(folder_, failure);
  if (!failure) permissions(folder_, std::filesystem::perms::owner_all, failure);
  if (failure) throw io_error(folder_, "create", failure.value());
  CheckpointFile{{key, std::move(entry)}}.write(path_of(key), facts());
}

void JournalFolder::close(std::uint64_t key) {
  const std::scoped_lock lock{mutex_};
  closed_.push_back(key);
}

void JournalFolder::on_mark() {
  const std::scoped_lock lock{mutex_};
  marked_.insert(marked_.end(), closed_.begin(), closed_.end());
  closed_.clear();
}

// Errors are ignored, because a leftover entry only takes up room.
void JournalFolder::on_save() {
  const std::scoped_lock lock{mutex_};
  std::error_code ignored;
  for (const std::uint64_t key : std::exchange(marked_, {})) remove(path_of(key), ignored);
}

void JournalFolder::remove_all() {
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

std::filesystem::path JournalFolder::path_of(std::uint64_t key) const {
  return folder_ / fmt::format("{:016x}", key);
}

const std::vector<JobIdentity::Fact>& JournalFolder::facts() {
  const std::scoped_lock lock{mutex_};
  if (facts_.empty()) facts_ = identity_.facts();
  return facts_;
}

}  // namespace hrxdb
