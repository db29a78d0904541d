// Keeps a corpus on one device in the best form that its budget holds.
#include <algorithm>
#include <bit>
#include <type_traits>
#include <utility>

#include "backend/out_of_memory.h"
#include "search/engines/engines.h"
#include "search/engines/parts.h"

namespace hrxdb::engines {
namespace {

using backend::Batch;

// A larger window would gain nothing, and the first one is read with nothing to overlap.
constexpr std::uint64_t kAmpleWindowBytes = std::uint64_t{8} << 30;
constexpr std::uint64_t kAmpleCpuWindowBytes = 256 << 20;

// A 4-bit sketch is scanned once for every four queries. Between these sizes of batch, either form will do.
constexpr std::size_t kFewQueries = 64;
constexpr std::size_t kManyQueries = 1024;

// Whole groups of stored codes and whole tiles, where there are that many.
constexpr std::uint64_t kWindowGrain = 128;

class Budgeted final : public Delegate {
 public:
  Budgeted(backend::Source source, Device device, const Budget& budget, DeviceOptions options)
      : Delegate{nullptr},
        source_{std::move(source)},
        device_{std::move(device)},
        budget_{budget},
        options_{std::move(options)} {
    // What is free varies, and a resumed job must cut the same windows.
    const std::uint64_t bytes =
        std::min(options_.memory_bytes != 0 ? budget.quarter() : std::bit_floor(budget.quarter()),
                 device_.is_cpu() ? kAmpleCpuWindowBytes : kAmpleWindowBytes);
    window_rows_ = std::min({bytes / std::max<std::uint64_t>(budget.footprint.row_bytes, 1),
                             budget.footprint.most_rows, source_.rows});
    form_ = budget.holds(source_.rows) ? Form::kWhole : forced_form();
    persist([] {});
  }

  void reserve(std::size_t query_count, std::uint64_t k) override {
    persist([&] { inner().reserve(query_count, k); });
  }

  void search(const Batch& batch, backend::HitLists lists) override {
    choose_form(batch);
    const bool was_whole = form_ == Form::kWhole;
    persist([&] { inner().search(batch, lists); });
    if (was_whole && form_ != Form::kWhole) whole_depth_ = batch.k / 2;
  }

  void score_all(const Batch& batch, std::span<float> scores) override {
    persist([&] { inner().score_all(batch, scores); });
  }

  void score_rows(const Batch& batch, backend::RowLists lists, std::span<float> scores) override {
    persist([&] { inner().score_rows(batch, lists, scores); });
  }

  void vote(const Batch& batch, const backend::Poll& poll, std::vector<kernels::Votes>& votes) override {
    if (form_ != Form::kWhole) change_to(Form::kWindows);
    persist([&] { inner().vote(batch, poll, votes); });
  }

  void gather(std::span<const std::uint64_t> rows, std::span<float> values) override {
    persist([&] { inner().gather(rows, values); });
  }

  [[nodiscard]] backend::Census census() override {
    return persist([&] { return inner().census(); });
  }

  double time_read_control() override {
    return persist([&] { return inner().time_read_control(); });
  }

  double time_scan(const Batch& batch) override {
    return persist([&] { return inner().time_scan(batch); });
  }

  void report(SearchStats& stats) const override {
    add_stats(stats, earlier_);
    add_stats(stats, stats_of(inner()));
  }

 private:
  // In order of the memory that they take.
  enum class Form { kWindows, kSketch4, kSketch8, kWhole };

  [[nodiscard]] Form fitting_sketch() const {
    if (budget_.holds_sketch(source_.rows, 8)) return Form::kSketch8;
    return budget_.holds_sketch(source_.rows, 4) ? Form::kSketch4 : Form::kWindows;
  }

  [[nodiscard]] Form forced_form() const {
    if (options_.expected_metric == Metric::kHamming) return Form::kWindows;
    const Form form = options_.sketch == Sketch::k4Bits   ? Form::kSketch4
                      : options_.sketch == Sketch::k8Bits ? Form::kSketch8
                                                          : Form::kWindows;
    return form <= largest_sketch_ ? form : Form::kWindows;
  }

  // Loading a larger form takes a whole pass, so it waits until it would have spared more than one.
  void choose_form(const Batch& batch) {
    if (form_ == Form::kWhole) return;
    const Form best = best_form(batch);
    if (best > form_ && (best == Form::kWhole || options_.sketch == Sketch::kAuto)) {
      missed_rows_ += (batch.rows & RowRange{0, source_.rows}).size();
      if (missed_rows_ <= source_.rows) return;
      missed_rows_ = 0;
    }
    change_to(best);
  }

  [[nodiscard]] Form best_form(const Batch& batch) const {
    if (batch.k <= whole_depth_ && budget_.holds(source_.rows)) return Form::kWhole;
    if (batch.metric == Metric::kHamming) return Form::kWindows;
    if (options_.sketch != Sketch::kAuto) return forced_form();
    if (largest_sketch_ != Form::kSketch4) return largest_sketch_;
    return batch.count <= (form_ == Form::kSketch4 ? kManyQueries : kFewQueries) ? Form::kSketch4
                                                                                 : Form::kWindows;
  }

  void change_to(Form form) {
    if (form != form_) unload();
    form_ = form;
  }

  // Runs `work` on the present form, and on ever smaller ones for as long as memory runs out.
  template <typename Work>
  std::invoke_result_t<Work> persist(const Work& work) {
    while (true) {
      try {
        if (!loaded_) load();
        return work();
      } catch (const backend::OutOfMemory&) {
        if (form_ == Form::kWindows && window_rows_ <= 1) throw;
        shrink();
      }
    }
  }

  void shrink() {
    unload();
    if (form_ == Form::kWindows) {
      window_rows_ /= 2;
      budget_.bytes = std::max(budget_.bytes / 2, 4 * budget_.footprint.least_workspace_bytes);
      largest_sketch_ = std::min(largest_sketch_, fitting_sketch());
    } else if (form_ != Form::kWhole) {
      largest_sketch_ = form_ == Form::kSketch8 ? Form::kSketch4 : Form::kWindows;
    }
    form_ = form_ == Form::kWhole ? forced_form() : Form::kWindows;
  }

  void load() {
    DeviceOptions options = options_;
    if (form_ == Form::kWhole) {
      // With no budget given, the engine goes by what is free once the rows are there.
      if (options.memory_bytes != 0) {
        options.memory_bytes = budget_.bytes - source_.rows * budget_.footprint.row_bytes;
      }
      replace_inner(device_.load(source_, options)->make_engine(options));
    } else if (form_ == Form::kWindows) {
      options.memory_bytes = budget_.quarter();
      const std::uint64_t rows =
          window_rows_ > kWindowGrain ? window_rows_ / kWindowGrain * kWindowGrain : window_rows_;
      replace_inner(in_windows(source_, device_, std::max<std::uint64_t>(rows, 1), options));
    } else {
      const unsigned bits = form_ == Form::kSketch4 ? 4 : 8;
      options.memory_bytes = budget_.bytes;
      replace_inner(rescoring(source_, device_.backend->load_sketch(source_, bits, device_.ordinal, options),
                              bits, options));
    }
    loaded_ = true;
  }

  // The host stands in until the next form is loaded.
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
  Form form_ = Form::kWindows;
  bool loaded_ = false;
  std::uint64_t missed_rows_ = 0;  // Searched in a smaller form than the best.
  std::uint64_t whole_depth_ = 0;  // After a deep search has ousted the whole rows: the k that may still fit.
  SearchStats earlier_;            // Of the forms before this one.
};

}  // namespace

EnginePtr within_budget(const backend::Source& source, const Device& device, const Budget& budget,
                        const DeviceOptions& options) {
  DeviceOptions for_copy = options;
  for_copy.memory_bytes = budget.copy_bytes;
  return compacting(source, std::make_unique<Budgeted>(source, device, budget, options), device, for_copy);
}

}  // namespace hrxdb::engines
