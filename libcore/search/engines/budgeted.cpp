// The engine that keeps a search within a device's memory budget. The device holds all the rows if they fit,
// and otherwise a sketch of them, or a window of rows at a time.
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <type_traits>
#include <utility>

#include "backend/break_even.h"
#include "backend/engine.h"
#include "base/errors.h"
#include "search/engines/engines.h"

namespace hrxdb::engines {
namespace {

using backend::Batch;
using backend::Encoding;
using kernels::kSketches;

// A larger window would gain nothing, and would lengthen the first load, which no search overlaps.
constexpr std::uint64_t kAmpleWindowBytes = std::uint64_t{8} << 30;
constexpr std::uint64_t kAmpleCpuWindowBytes = 256 << 20;

// A 4-bit sketch is scanned once for every four queries, so it suits small batches and windows suit large
// ones. Between these two batch sizes, the engine keeps whichever form it has.
constexpr std::size_t kFewQueries = 64;
constexpr std::size_t kManyQueries = 1024;

// Rows up to this size are assumed to fit in host memory, because asking the system how much is free takes a
// noticeable share of a small job's time.
constexpr std::uint64_t kModestBytes = 64 << 20;
constexpr std::uint64_t kUsefulWorkspaceBytes = 256 << 20;

// Windows are a multiple of this many rows where possible, so that they split no tile or group of codes.
constexpr std::uint64_t kWindowGrain = 128;

// How many rows a window takes, if it has room for so many average ones. Documents differ in length, so their
// windows shrink until the fullest one fits.
std::uint64_t fit_window(const backend::Source& source, std::uint64_t average_rows, bool holds_padding) {
  std::uint64_t rows = average_rows > kWindowGrain ? average_rows / kWindowGrain * kWindowGrain
                                                   : std::max<std::uint64_t>(average_rows, 1);
  if (source.documents.empty()) return rows;
  const auto held = [&](const backend::Source& part) {
    return holds_padding ? part.stored_vectors() : part.document_vectors();
  };
  std::uint64_t room = kernels::ceil_div(held(source), source.rows) * average_rows;
  // One huge document must not leave every window with a single one.
  for (const DocumentBlock& block : source.documents) {
    for (const RowRange& document : block.ranges) room = std::max(room, 2 * document.size());
  }
  for (std::uint64_t first = 0; rows > 1 && first < source.rows;) {
    const bool fits = held(source.slice({first, first + rows})) <= room;
    first = fits ? first + rows : 0;
    if (!fits) rows = rows * 3 / 4;
  }
  return rows;
}

class BudgetedEngine final : public ForwardingEngine {
 public:
  BudgetedEngine(backend::Source source, Device device, const Budget& budget, DeviceOptions options)
      : ForwardingEngine{nullptr},
        source_{std::move(source)},
        device_{std::move(device)},
        budget_{budget},
        options_{std::move(options)} {
    // Round a budget based on free memory down to a power of two, because free memory varies and a resumed
    // job must use the same windows.
    const std::uint64_t bytes =
        std::min(options_.memory_bytes != 0 ? budget.quarter() : std::bit_floor(budget.quarter()),
                 device_.is_cpu() ? kAmpleCpuWindowBytes : kAmpleWindowBytes);
    window_rows_ = std::min({bytes / std::max<std::uint64_t>(budget.footprint.row_bytes, 1),
                             budget.footprint.most_rows, source_.rows});
    form_ = budget.holds(source_.rows) ? kWhole : forced_form();
    retry_on_oom([] {});
  }

  void reserve(std::size_t query_count, std::uint64_t k) override {
    retry_on_oom([&] { inner().reserve(query_count, k); });
  }

  void search(const Batch& batch, backend::HitLists lists) override {
    choose_form(batch);
    const bool was_whole = form_ == kWhole;
    retry_on_oom([&] { inner().search(batch, lists); });
    if (was_whole && form_ != kWhole) whole_depth_ = batch.k / 2;
  }

  void score_all(const Batch& batch, std::span<float> scores) override {
    retry_on_oom([&] { inner().score_all(batch, scores); });
  }

  void score_rows(const Batch& batch, backend::RowLists lists, std::span<float> scores) override {
    retry_on_oom([&] { inner().score_rows(batch, lists, scores); });
  }

  void vote(const Batch& batch, const backend::VoteRule& rule, std::vector<kernels::Votes>& votes) override {
    if (form_ != kWhole) change_to(kWindows);
    retry_on_oom([&] { inner().vote(batch, rule, votes); });
  }

  void gather(std::span<const std::uint64_t> rows, std::span<float> values) override {
    retry_on_oom([&] { inner().gather(rows, values); });
  }

  [[nodiscard]] backend::RowStats row_stats() override {
    return retry_on_oom([&] { return inner().row_stats(); });
  }

  void report(SearchStats& stats) const override {
    add_stats(stats, earlier_);
    add_stats(stats, stats_of(inner()));
  }

 private:
  // The form in which the device holds the rows. A higher number takes more memory: windows come first, then
  // each of kSketches in turn, and then all the values.
  using Form = std::size_t;
  static constexpr Form kWindows = 0;
  static constexpr Form kWhole = kSketches.size() + 1;

  static Encoding sketch_of(Form form) { return kSketches[form - 1]; }

  [[nodiscard]] Form fitting_sketch() const {
    Form form = kWhole - 1;
    while (form != kWindows && !budget_.holds_sketch(source_.rows, sketch_of(form))) --form;
    return form;
  }

  // The sketch that the options ask for, if it fits, and otherwise windows.
  [[nodiscard]] Form forced_form() const {
    if (options_.expected_metric == Metric::kHamming) return kWindows;
    Form form = largest_sketch_;
    while (form != kWindows && info(sketch_of(form)).option != options_.sketch) --form;
    return form;
  }

  // Loading a larger form costs a pass over all rows, so switch only after that many rows have been searched
  // in a slower form.
  void choose_form(const Batch& batch) {
    if (form_ == kWhole) return;
    const Form best = best_form(batch);
    if (best > form_ && (best == kWhole || options_.sketch == Sketch::kAuto)) {
      const auto rows = static_cast<double>((batch.rows & RowRange{0, source_.rows}).size());
      if (!loading_.pays(rows, static_cast<double>(source_.rows))) return;
      loading_ = {};
    }
    change_to(best);
  }

  [[nodiscard]] Form best_form(const Batch& batch) const {
    if (batch.k <= whole_depth_ && budget_.holds(source_.rows)) return kWhole;
    if (batch.metric == Metric::kHamming) return kWindows;
    if (options_.sketch != Sketch::kAuto) return forced_form();
    if (largest_sketch_ == kWindows || info(sketch_of(largest_sketch_)).suits_matrix_cores())
      return largest_sketch_;
    return batch.count <= (form_ == largest_sketch_ ? kManyQueries : kFewQueries) ? largest_sketch_
                                                                                  : kWindows;
  }

  void change_to(Form form) {
    if (form != form_) unload();
    form_ = form;
  }

  // Runs `work` on the present form, and on ever smaller ones for as long as memory runs out.
  template <typename Work>
  std::invoke_result_t<Work> retry_on_oom(const Work& work) {
    while (true) {
      try {
        if (!loaded_) load();
        return work();
      } catch (const backend::OutOfMemory&) {
        if (form_ == kWindows && window_rows_ <= 1) throw;
        shrink();
      }
    }
  }

  void shrink() {
    unload();
    if (form_ == kWindows) {
      window_rows_ /= 2;
      budget_.bytes = std::max(budget_.bytes / 2, 4 * budget_.footprint.least_workspace_bytes);
      largest_sketch_ = std::min(largest_sketch_, fitting_sketch());
    } else if (form_ != kWhole) {
      largest_sketch_ = form_ - 1;
    }
    form_ = form_ == kWhole ? forced_form() : kWindows;
  }

  void load() {
    DeviceOptions options = options_;
    if (form_ == kWhole) {
      // With no budget given, the engine goes by what is free once the rows are there.
      if (options.memory_bytes != 0) {
        options.memory_bytes = budget_.bytes - source_.rows * budget_.footprint.row_bytes;
      }
      replace_inner(device_.load(source_, options)->make_engine(options));
    } else if (form_ == kWindows) {
      options.memory_bytes = budget_.quarter();
      replace_inner(
          in_windows(source_, device_, fit_window(source_, window_rows_, device_.is_cpu()), options));
    } else {
      const Encoding sketch = sketch_of(form_);
      options.memory_bytes = budget_.bytes;
      replace_inner(rescoring(
          source_, device_.backend->load_sketch(source_, sketch, device_.ordinal, options), sketch, options));
    }
    loaded_ = true;
  }

  // Frees the device's memory. A CPU engine takes the inner engine's place until the next load().
  void unload() {
    if (!std::exchange(loaded_, false)) return;
    SearchStats stats = stats_of(*replace_inner(host_engine(source_, options_.threads)));
    stats.bytes.clear();
    add_stats(earlier_, stats);
  }

  backend::Source source_;
  Device device_;
  Budget budget_;
  DeviceOptions options_;
  std::uint64_t window_rows_ = 0;
  Form largest_sketch_ = fitting_sketch();
  Form form_ = kWindows;
  bool loaded_ = false;
  backend::BreakEven loading_;     // Counts the rows that were searched in a slower form than the best.
  std::uint64_t whole_depth_ = 0;  // After a deep search ran out of memory in kWhole, a k that may fit.
  SearchStats earlier_;            // Accumulated from the forms that were unloaded.
};

}  // namespace

EnginePtr within_budget(const backend::Source& source, const Device& device, const Budget& budget,
                        const DeviceOptions& options) {
  DeviceOptions for_copy = options;
  for_copy.memory_bytes = budget.copy_bytes;
  EnginePtr engine = std::make_unique<BudgetedEngine>(source, device, budget, options);
  // Documents cannot be copied. The CPU passes over the excluded ones instead.
  return source.documents.empty() ? compacting(source, std::move(engine), device, for_copy)
                                  : std::move(engine);
}

Budget::Budget(const backend::Source& source, const Device& device, const DeviceOptions& options,
               std::uint64_t sharers)
    : footprint{device.backend->footprint(source, options)}, bytes{options.memory_bytes} {
  const std::uint64_t rows_bytes = source.rows * footprint.row_bytes;
  if (bytes == 0) {
    const bool modest = device.is_cpu() && rows_bytes <= kModestBytes;
    // Rows that another searcher has loaded are no longer among the free bytes.
    bytes = modest ? 4 * kModestBytes
                   : device.backend->free_bytes(device.ordinal) / 16 * 15 / sharers +
                         (device.holds(source) ? rows_bytes : 0);
  } else {
    copy_bytes = std::max<std::uint64_t>(bytes / 16, 1);
    // Reserve it only if a copy could fit.
    if (copy_bytes >= footprint.least_workspace_bytes) bytes -= copy_bytes;
  }
  const std::uint64_t needed = footprint.least_workspace_bytes * (footprint.row_bytes != 0 ? 4 : 1);
  if (bytes >= needed || holds(source.rows)) return;
  if (options.memory_bytes == 0) {
    throw device_error(fmt::format("{}: {} bytes are free, but a search of {} dimensions needs {}",
                                   device.name, bytes, source.dims, needed),
                       device.is_cpu() ? "" : "free the GPU, or use `device` cpu");
  }
  throw usage_error(fmt::format("the memory budget is {} bytes, but a search of {} dimensions needs {}",
                                bytes, source.dims, needed));
}

bool Budget::holds(std::uint64_t rows) const {
  const std::uint64_t workspace =
      std::max(footprint.least_workspace_bytes, std::min(quarter(), kUsefulWorkspaceBytes));
  return rows <= footprint.most_rows && rows * footprint.row_bytes + workspace <= bytes;
}

bool Budget::holds_sketch(std::uint64_t rows, Encoding sketch) const {
  const std::uint64_t row_bytes = footprint.sketch_row_bytes[sketch];
  const std::uint64_t workspace = std::max(footprint.least_workspace_bytes, bytes / 32);
  return row_bytes != 0 && rows <= footprint.most_rows && rows * row_bytes + workspace <= bytes;
}

}  // namespace hrxdb::engines
