#include "backend/gpu/scan_choice.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <utility>

#include "base/errors.h"

namespace hrxdb::gpu {

ScanChoice::ScanChoice(int ordinal, const Scan* wanted, WarningHandler on_warning)
    : ordinal_{ordinal}, wanted_{wanted}, warn_{std::move(on_warning)} {}

void ScanChoice::expect_wanted_scan() const {
  if (wanted_ == nullptr || std::ranges::count(present_, wanted_) != 0) return;
  throw device_error(fmt::format("{}:{} has no {} scan", kBackendName, ordinal_, wanted_->name));
}

// Goes from `first` down the table, and then up. kernel_of(scan) is empty for a scan that cannot do the work.
template <typename KernelOf>
const Scan& ScanChoice::first_sound(const Scan* first, const Stream& stream, KernelOf kernel_of) const {
  const auto will_do = [&](const Scan* scan) {
    const std::optional<ScanKernel> kernel = kernel_of(*scan);
    return kernel && is_sound(*kernel, stream);
  };
  for (std::size_t i = present_.size(); i-- > 0;) {
    if (present_[i] <= first && will_do(present_[i])) return *present_[i];
  }
  for (const Scan* scan : present_) {
    if (scan > first && will_do(scan)) return *scan;
  }
  throw device_error(fmt::format("{}:{}: no scan that could do this work has passed the test of its accuracy",
                                 kBackendName, ordinal_),
                     "use `device` cpu, and report the output of hrxdb-info `self_test`");
}

const Scan& ScanChoice::for_search(unsigned bits, std::uint32_t query_count, std::uint32_t group,
                                   const Stream& stream) const {
  const Scan* fitting = query_count <= kFewQueries ? present_.front() : present_.back();
  return first_sound(
      wanted_ != nullptr ? wanted_ : fitting, stream, [&](const Scan& scan) -> std::optional<ScanKernel> {
        if (bits == 4 && !scan.reads_4_bits) return std::nullopt;
        const std::uint32_t queries = group != 0 && scan.is_tiled() ? group : query_count;
        return ScanKernel{&scan, bits,
                          std::clamp(std::bit_ceil(queries), scan.smallest_group, scan.largest_group)};
      });
}

const Scan& ScanChoice::for_assigning(const Stream& stream) const {
  const Scan* first = wanted_ != nullptr ? std::max(wanted_, present_[1]) : present_.back();
  return first_sound(first, stream, [](const Scan& scan) -> std::optional<ScanKernel> {
    if (!scan.is_tiled()) return std::nullopt;
    return ScanKernel{.scan = &scan, .bits = 16, .group = scan.largest_group, .assigns = true};
  });
}

// One bad kernel condemns its whole scan.
bool ScanChoice::is_sound(const ScanKernel& kernel, const Stream& stream) const {
  struct Record {
    std::set<ScanKernel> passed;
    bool has_failed = false;
  };
  static std::mutex mutex;
  static std::map<std::pair<int, const Scan*>, Record> records;

  std::unique_lock lock{mutex};
  Record& record = records[{ordinal_, kernel.scan}];
  if (record.has_failed) return false;
  if (record.passed.contains(kernel)) return true;
  if (keeps_its_bound(kernel, stream)) {
    record.passed.insert(kernel);
    return true;
  }
  record.has_failed = true;
  lock.unlock();
  warn(warn_, fmt::format("{}:{}: {} (scan={}, {} bits), so that scan is not used; results are still exact",
                          kBackendName, ordinal_,
                          kernel.scan->uses_matrix_cores ? "the matrix cores failed a test of their accuracy"
                                                         : "a kernel failed a test of its accuracy",
                          kernel.scan->name, kernel.bits));
  return false;
}

}  // namespace hrxdb::gpu
