// The interface to the processes (ranks) of an MPI job. It is implemented in a loadable module, so that runs
// without MPI do not load it.
#pragma once

#include <cstddef>
#include <span>

namespace hrxdb::backend {

class Ranks {
 public:
  struct Place {
    unsigned rank = 0;
    unsigned count = 1;
  };

  virtual ~Ranks() = default;

  [[nodiscard]] virtual Place in_job() const = 0;
  [[nodiscard]] virtual Place on_host() const = 0;
  // How many CPUs the host's ranks may use between them.
  [[nodiscard]] virtual unsigned host_cpus() const = 0;
  // How many of the host's ranks are shown the same GPUs as this one. A launcher may give each its own.
  [[nodiscard]] virtual unsigned ranks_with_same_gpus() const = 0;

  // Each send must meet a receive of the same size, and both may wait for that. Several threads may call
  // them at once, for different ranks. A rank that dies takes the job with it, so neither waits for ever.
  virtual void send(unsigned to, std::span<const std::byte> bytes) = 0;
  virtual void receive(unsigned from, std::span<std::byte> bytes) = 0;

  // Every rank must call this last, unless one of them aborts.
  virtual void finish() = 0;
  // Ends every rank.
  virtual void abort(int status) = 0;
};

// The module exports one function of this type and name, which joins the job. Call it once in a process.
using RanksEntry = Ranks*();
inline constexpr const char* kRanksEntryName = "hrxdb_ranks_v1";

}  // namespace hrxdb::backend
