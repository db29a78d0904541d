// The table of scans, the choice among those that pass their check, and the parsing of a GPU's schedule.
#include "backend/gpu/scans.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <utility>

#include "base/errors.h"
#include "base/schedule.h"

namespace hrxdb::gpu {
namespace {

bool always() { return true; }
bool any_encoding(Encoding /*encoding*/) { return true; }
bool matrix_encoding(Encoding encoding) { return info(encoding).suits_matrix_cores(); }

// From the slowest for a batch to the quickest. The first is the quickest for up to kFewQueries queries.
constexpr GpuScan kScans[] = {{.name = "rows",
                               .is_present = always,
                               .search = scan_rows,
                               .assign = nullptr,
                               .smallest_group = 1,
                               .largest_group = kFewQueries,
                               .reads = any_encoding},
                              {.name = "plain",
                               .is_present = always,
                               .search = scan_plain_tiles,
                               .assign = assign_plain_tiles,
                               .smallest_group = 32,
                               .largest_group = 128,
                               .reads = matrix_encoding,
                               .cell_scans = plain_cell_scans,
                               .scan_documents = scan_documents_plain},
                              {.name = "mma",
                               .is_present = has_matrix_tile,
                               .search = scan_matrix_tiles,
                               .assign = assign_matrix_tiles,
                               .smallest_group = 32,
                               .largest_group = 128,
                               .reads = matrix_encoding,
                               .uses_matrix_cores = true,
                               .cell_scans = matrix_cell_scans,
                               .scan_documents = scan_documents_matrix},
                              {.name = "wgmma",
                               .is_present = has_pipelined_scan,
                               .search = scan_pipelined,
                               .assign = assign_pipelined,
                               .smallest_group = 64,
                               .largest_group = kQueryGroup,
                               .reads = matrix_encoding,
                               .uses_matrix_cores = true,
                               .scan_documents = scan_documents_pipelined,
                               .most_document_dims = kMaxPipelinedDocumentDims}};

const GpuScan* parse_scan(const std::string& name) {
  if (name == "auto") return nullptr;
  std::string names = "auto";
  for (const GpuScan& scan : kScans) {
    if (scan.name == name) return &scan;
    names += fmt::format(", {}", scan.name);
  }
  throw usage_error(fmt::format("schedule has scan={}, but the scans are {}", name, names));
}

}  // namespace

std::vector<const GpuScan*> present_scans() {
  std::vector<const GpuScan*> present;
  for (const GpuScan& scan : kScans) {
    if (scan.is_present()) present.push_back(&scan);
  }
  return present;
}

ScanChoice::ScanChoice(int ordinal, const GpuScan* wanted, WarningHandler on_warning)
    : ordinal_{ordinal}, wanted_{wanted}, warn_{std::move(on_warning)} {}

void ScanChoice::expect_wanted_scan() const {
  if (wanted_ == nullptr || std::ranges::count(present_, wanted_) != 0) return;
  throw device_error(fmt::format("{}:{} has no {} scan", kBackendName, ordinal_, wanted_->name));
}

// The first scan that passes its check, trying `first`, then the slower scans, then the quicker ones.
// kernel_of(scan) is empty for a scan that cannot do the work.
template <typename KernelOf>
const GpuScan& ScanChoice::first_that_passes(const GpuScan* first, const Stream& stream,
                                             KernelOf kernel_of) const {
  const auto will_do = [&](const GpuScan* scan) {
    const std::optional<ScanKernel> kernel = kernel_of(*scan);
    return kernel && passes_check(*kernel, stream);
  };
  for (std::size_t i = present_.size(); i-- > 0;) {
    if (present_[i] <= first && will_do(present_[i])) return *present_[i];
  }
  for (const GpuScan* scan : present_) {
    if (scan > first && will_do(scan)) return *scan;
  }
  throw device_error(fmt::format("{}:{}: no scan that could do this work has passed the test of its accuracy",
                                 kBackendName, ordinal_),
                     "use `device` cpu, and report the output of hrxdb-info `self_test`");
}

const GpuScan& ScanChoice::for_search(Encoding encoding, std::uint32_t query_count, ScanShape shape,
                                      const Stream& stream) const {
  const GpuScan* fitting = query_count <= kFewQueries ? present_.front() : present_.back();
  return first_that_passes(
      wanted_ != nullptr ? wanted_ : fitting, stream, [&](const GpuScan& scan) -> std::optional<ScanKernel> {
        if (!scan.reads(encoding)) return std::nullopt;
        const std::uint32_t queries = shape.group != 0 && scan.is_tiled() ? shape.group : query_count;
        const std::uint32_t group =
            std::clamp(std::bit_ceil(queries), scan.smallest_group, scan.largest_group);
        return ScanKernel{.scan = &scan,
                          .encoding = info(encoding).code(),
                          .group = group,
                          .prefilters = shape.prefilters && group == kQueryGroup};
      });
}

const GpuScan& ScanChoice::for_assigning(const Stream& stream) const {
  const GpuScan* first = wanted_ != nullptr ? std::max(wanted_, present_[1]) : present_.back();
  return first_that_passes(first, stream, [](const GpuScan& scan) -> std::optional<ScanKernel> {
    if (!scan.is_tiled()) return std::nullopt;
    return ScanKernel{.scan = &scan, .group = scan.largest_group, .assigns = true};
  });
}

// What is checked is the search kernel that multiplies with the same Tile.
CellScans ScanChoice::for_cells(Encoding encoding, const Stream& stream) const {
  const auto kernel_of = [&](const GpuScan& scan) -> std::optional<ScanKernel> {
    if (scan.cell_scans == nullptr) return std::nullopt;
    return ScanKernel{&scan, info(encoding).code(), kProbingGroup};
  };
  return first_that_passes(wanted_ != nullptr ? wanted_ : present_.back(), stream, kernel_of).cell_scans();
}

// Likewise. The engine also compares each exact score with its bound.
const GpuScan& ScanChoice::for_documents(std::uint32_t dims, const Stream& stream) const {
  const auto kernel_of = [&](const GpuScan& scan) -> std::optional<ScanKernel> {
    if (scan.scan_documents == nullptr || dims > scan.most_document_dims) return std::nullopt;
    return ScanKernel{&scan, Encoding::kValues, kTileRows};
  };
  return first_that_passes(wanted_ != nullptr ? wanted_ : present_.back(), stream, kernel_of);
}

// Checks a kernel once in a process. If any kernel of a scan fails, none of that scan's is used again.
bool ScanChoice::passes_check(const ScanKernel& kernel, const Stream& stream) const {
  struct CheckResults {
    std::set<ScanKernel> passed;
    bool has_failed = false;
  };
  static std::mutex mutex;
  static std::map<std::pair<int, const GpuScan*>, CheckResults> records;

  std::unique_lock lock{mutex};
  CheckResults& record = records[{ordinal_, kernel.scan}];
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
                          kernel.scan->name, info(kernel.encoding).bits));
  return false;
}

GpuSchedule GpuSchedule::parse(std::string_view schedule) {
  const Schedule values{
      schedule,
      {"scan", "threads", "lanes", "group", "prefilter", "growth", "first_rows", "seed_rows", "head",
       "free_heads", "picks", "candidate_slots", "chunk_rows", "in_place", "cells", "crowd", "pair_once"}};
  const auto number = [&](const char* name) {
    return static_cast<std::uint32_t>(std::min<std::uint64_t>(values.number(name, 0), 1U << 30));
  };
  const ScanShape shape{number("threads"), number("lanes"), number("group")};
  if (shape.threads % 64 != 0 || shape.threads > kMaxScanThreads) {
    throw usage_error(fmt::format("schedule has threads={}, but a multiple of 64 up to {} is expected",
                                  shape.threads, kMaxScanThreads));
  }
  if (shape.lanes != 0 && (!std::has_single_bit(shape.lanes) || shape.lanes < 4 || shape.lanes > 32)) {
    throw usage_error(fmt::format("schedule has lanes={}, but 4, 8, 16 or 32 is expected", shape.lanes));
  }
  return {.scan = parse_scan(values.word("scan", "auto")),
          .shape = shape,
          .in_place = number("in_place") != 0,
          .growth = number("growth"),
          .first_rows = number("first_rows"),
          .seed_rows = number("seed_rows"),
          .head = number("head"),
          .free_heads = number("free_heads") != 0,
          .prefilter = number("prefilter"),
          .picks = number("picks"),
          .candidate_slots = number("candidate_slots"),
          .chunk_rows = number("chunk_rows")};
}

}  // namespace hrxdb::gpu
