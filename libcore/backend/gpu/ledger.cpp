// Rows refund their memory as they go, so none are let go of while the mutex is held.
#include "backend/gpu/ledger.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "backend/gpu/resident.h"
#include "backend/out_of_memory.h"

namespace hrxdb::gpu {

Ledger& Ledger::of(int ordinal) {
  static std::mutex mutex;
  static auto& ledgers = *new std::map<int, Ledger>;  // A buffer may outlive static objects.
  const std::lock_guard lock{mutex};
  return ledgers.try_emplace(ordinal, ordinal).first->second;
}

void Ledger::set_budget(std::uint64_t bytes) {
  decltype(kept_) released;
  {
    const std::lock_guard lock{mutex_};
    budget_bytes_ = bytes != 0 ? bytes : UINT64_MAX;
    if (bytes == 0) released.swap(kept_);
  }
  release(released);
  while (used_bytes() > bytes && evict_one()) {
  }
}

void Ledger::charge(std::uint64_t bytes) {
  for (;; evict_one()) {
    const std::lock_guard lock{mutex_};
    if (bytes <= budget_bytes_ - std::min(budget_bytes_, used_bytes_)) {
      used_bytes_ += bytes;
      return;
    }
    const std::uint64_t busy_bytes = used_bytes_ - std::min(used_bytes_, idle_bytes());
    if (bytes > budget_bytes_ - std::min(budget_bytes_, busy_bytes)) {
      throw backend::OutOfMemory(
          fmt::format("{}: cannot allocate {} bytes, as {} of the budget's {} are in use", kBackendName,
                      bytes, busy_bytes, budget_bytes_),
          "raise the budget, or let go of a corpus or a searcher");
    }
  }
}

void Ledger::refund(std::uint64_t bytes) {
  const std::lock_guard lock{mutex_};
  used_bytes_ -= bytes;
}

void Ledger::keep(std::shared_ptr<const void> loaded, const Resident& rows) {
  const std::lock_guard lock{mutex_};
  if (budget_bytes_ == UINT64_MAX) return;
  const auto known = std::ranges::find(kept_, loaded, &Kept::loaded);
  if (known != kept_.end()) {
    kept_.splice(kept_.end(), kept_, known);
  } else {
    kept_.push_back({std::move(loaded)});
  }
  kept_.back().forms.insert(&rows);
}

bool Ledger::evict_one() {
  decltype(kept_) released;
  {
    const std::lock_guard lock{mutex_};
    const auto oldest = std::ranges::find_if(kept_, &Kept::is_idle);
    if (oldest == kept_.end()) return false;
    released.splice(released.end(), kept_, oldest);
  }
  release(released);
  return true;
}

// While another corpus streams, their blocks would be kept for it, and still count.
void Ledger::release(std::list<Kept>& corpora) const {
  corpora.clear();
  release_recycled_blocks(ordinal_);
}

std::uint64_t Ledger::used_bytes() const {
  const std::lock_guard lock{mutex_};
  return used_bytes_;
}

std::uint64_t Ledger::spare_bytes(std::uint64_t free_bytes) const {
  const std::lock_guard lock{mutex_};
  const std::uint64_t idle = std::min(used_bytes_, idle_bytes());
  return std::min(free_bytes + idle, budget_bytes_ - std::min(budget_bytes_, used_bytes_ - idle));
}

std::uint64_t Ledger::idle_bytes() const {
  std::uint64_t bytes = 0;
  for (const Kept& kept : kept_) {
    for (const Resident* rows : kept.forms) bytes += kept.is_idle() ? rows->bytes() : 0;
  }
  return bytes;
}

}  // namespace hrxdb::gpu
