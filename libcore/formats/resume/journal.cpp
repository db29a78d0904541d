#include "formats/resume/journal.h"

#include <fmt/format.h>

#include <utility>

#include "base/errors.h"
#include "formats/resume/checkpoint_file.h"

namespace hrxdb {

Journal::Entry Journal::find(std::uint64_t key) {
  std::error_code ignored;
  if (!resumes_ || !exists(path_of(key), ignored)) return {};
  try {
    CheckpointFile file = CheckpointFile::read(path_of(key), facts());
    return file.position.done == key ? std::move(file.position.state) : Entry{};
  } catch (const Error&) {
    return {};
  }
}

void Journal::put(std::uint64_t key, Entry entry) {
  identity_.check_unchanged();
  std::error_code failure;
  create_directory(folder_, failure);
  if (!failure) permissions(folder_, std::filesystem::perms::owner_all, failure);
  if (failure) throw io_error(folder_, "create", failure.value());
  CheckpointFile{{key, std::move(entry)}}.write(path_of(key), facts());
}

void Journal::close(std::uint64_t key) {
  const std::scoped_lock lock{mutex_};
  closed_.push_back(key);
}

void Journal::on_mark() {
  const std::scoped_lock lock{mutex_};
  marked_.insert(marked_.end(), closed_.begin(), closed_.end());
  closed_.clear();
}

// What cannot be removed only takes up room.
void Journal::on_save() {
  const std::scoped_lock lock{mutex_};
  std::error_code ignored;
  for (const std::uint64_t key : std::exchange(marked_, {})) remove(path_of(key), ignored);
}

void Journal::remove_all() {
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

std::filesystem::path Journal::path_of(std::uint64_t key) const {
  return folder_ / fmt::format("{:016x}", key);
}

const std::vector<JobIdentity::Fact>& Journal::facts() {
  const std::scoped_lock lock{mutex_};
  if (facts_.empty()) facts_ = identity_.facts();
  return facts_;
}

}  // namespace hrxdb
