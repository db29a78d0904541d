// What the process holds of one GPU's memory, against the budget of Gpu::set_budget().
#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <set>

namespace hrxdb::gpu {

class Resident;

class Ledger {
 public:
  // It lasts as long as the process.
  static Ledger& of(int ordinal);

  explicit Ledger(int ordinal) : ordinal_{ordinal} {}

  void set_budget(std::uint64_t bytes);
  // Evicts until the bytes fit. Throws OutOfMemory, having evicted nothing, if they cannot.
  void charge(std::uint64_t bytes);
  void refund(std::uint64_t bytes);

  // Under a budget, keeps a corpus after its last use. `loaded` owns its rows, which 8-bit values may have in
  // two forms, and is in use while any other pointer shares it.
  void keep(std::shared_ptr<const void> loaded, const Resident& rows);
  // Lets go of the corpus that was kept longest ago, of those not in use. False if there is none.
  bool evict_one();

  [[nodiscard]] std::uint64_t used_bytes() const;
  // What could still be charged, if the device has so many bytes free.
  [[nodiscard]] std::uint64_t spare_bytes(std::uint64_t free_bytes) const;

 private:
  struct Kept {
    [[nodiscard]] bool is_idle() const { return loaded.use_count() == 1; }

    std::shared_ptr<const void> loaded;
    std::set<const Resident*> forms;
  };

  [[nodiscard]] std::uint64_t idle_bytes() const;
  void release(std::list<Kept>& corpora) const;

  int ordinal_;
  mutable std::mutex mutex_;
  std::uint64_t budget_bytes_ = UINT64_MAX;
  std::uint64_t used_bytes_ = 0;
  std::list<Kept> kept_;  // The latest last.
};

}  // namespace hrxdb::gpu
