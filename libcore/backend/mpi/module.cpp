// The loadable module that implements Ranks with MPI. A failed MPI call ends the whole job with MPI's own
// message, which is MPI's default.
#include "base/module.h"

#include <mpi.h>
#include <sched.h>

#include <algorithm>
#include <chrono>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <string>
#include <thread>

#include "backend/ranks.h"
#include "base/errors.h"
#include "base/stopwatch.h"

namespace hrxdb::backend {
namespace {

constexpr std::size_t kSmallBytes = 2048;  // Any transport sends this much in one piece.
constexpr std::size_t kMaxMessageBytes = std::size_t{1} << 30;
constexpr double kMaxNapSeconds = 0.002;
// Each sleep is this share of the wait so far, which limits the added delay.
constexpr double kNapShare = 0.02;

Ranks::Place place_in(MPI_Comm group) {
  int rank = 0;
  int count = 0;
  MPI_Comm_rank(group, &rank);
  MPI_Comm_size(group, &count);
  return {static_cast<unsigned>(rank), static_cast<unsigned>(count)};
}

unsigned count_cpus(MPI_Comm group) {
  cpu_set_t cpus;
  if (::sched_getaffinity(0, sizeof cpus, &cpus) != 0) std::memset(&cpus, 0xFF, sizeof cpus);
  MPI_Allreduce(MPI_IN_PLACE, &cpus, sizeof cpus, MPI_BYTE, MPI_BOR, group);
  return CPU_COUNT(&cpus);
}

// A hash of the variables that select GPUs. Ranks that see the same GPUs get the same number.
int gpu_view() {
  std::string view;
  for (const char* name :
       {"CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "SLURM_STEP_GPUS"}) {
    const char* value = std::getenv(name);
    (view += value != nullptr ? value : "") += ';';
  }
  return static_cast<int>(std::hash<std::string>{}(view) % INT_MAX);
}

// MPI's blocking calls spin, on a core that the rank's other threads could use. This class sleeps until the
// peer is ready, and spins only while bytes are moving.
class MpiRanks final : public Ranks {
 public:
  MpiRanks() {
    int threading = MPI_THREAD_SINGLE;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &threading);
    if (threading < MPI_THREAD_SERIALIZED) throw device_error("cannot use MPI: it was built without threads");
    in_job_ = place_in(MPI_COMM_WORLD);
    MPI_Comm host = MPI_COMM_NULL;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    on_host_ = place_in(host);
    host_cpus_ = count_cpus(host);
    MPI_Comm same_gpus = MPI_COMM_NULL;
    MPI_Comm_split(host, gpu_view(), 0, &same_gpus);
    ranks_with_same_gpus_ = place_in(same_gpus).count;
    MPI_Comm_free(&same_gpus);
    MPI_Comm_free(&host);
  }

  [[nodiscard]] Place in_job() const override { return in_job_; }
  [[nodiscard]] Place on_host() const override { return on_host_; }
  [[nodiscard]] unsigned host_cpus() const override { return host_cpus_; }
  [[nodiscard]] unsigned ranks_with_same_gpus() const override { return ranks_with_same_gpus_; }

  void send(unsigned to, std::span<const std::byte> bytes) override {
    transfer(bytes, [to](const std::byte* data, int size, MPI_Request* request) {
      // An empty message is the handshake before a large one, so it must wait for the receiver.
      (size == 0 ? MPI_Issend : MPI_Isend)(data, size, MPI_BYTE, static_cast<int>(to), 0, MPI_COMM_WORLD,
                                           request);
    });
  }

  void receive(unsigned from, std::span<std::byte> bytes) override {
    transfer(bytes, [from](std::byte* data, int size, MPI_Request* request) {
      MPI_Irecv(data, size, MPI_BYTE, static_cast<int>(from), 0, MPI_COMM_WORLD, request);
    });
  }

  void finish() override { MPI_Finalize(); }

  void abort(int status) override {
    const std::scoped_lock lock{mutex_};
    MPI_Abort(MPI_COMM_WORLD, status);
  }

 private:
  enum class Manner : bool { kSpin, kSleep };

  template <typename Byte, typename Start>
  void transfer(std::span<Byte> bytes, const Start& start) {
    if (bytes.empty()) return;
    const bool is_small = bytes.size() <= kSmallBytes;
    complete(is_small ? bytes : bytes.first(0), start, Manner::kSleep);
    while (!is_small && !bytes.empty()) {
      const std::size_t size = std::min(bytes.size(), kMaxMessageBytes);
      complete(bytes.first(size), start, Manner::kSpin);
      bytes = bytes.subspan(size);
    }
  }

  template <typename Byte, typename Start>
  void complete(std::span<Byte> bytes, const Start& start, Manner manner) {
    std::unique_lock lock{mutex_};
    MPI_Request request = MPI_REQUEST_NULL;
    start(bytes.data(), static_cast<int>(bytes.size()), &request);
    const Stopwatch waited;
    for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS && done == 0;
         lock.lock()) {
      lock.unlock();
      if (manner == Manner::kSpin) {
        std::this_thread::yield();
      } else {
        std::this_thread::sleep_for(
            std::chrono::duration<double>{std::min(waited.seconds() * kNapShare, kMaxNapSeconds)});
      }
    }
  }

  Place in_job_;
  Place on_host_;
  unsigned host_cpus_ = 1;
  unsigned ranks_with_same_gpus_ = 1;
  std::mutex mutex_;
};

}  // namespace

HRXDB_MODULE_ENTRY Ranks* hrxdb_ranks_v1() {
  static MpiRanks ranks;
  return &ranks;
}

}  // namespace hrxdb::backend
