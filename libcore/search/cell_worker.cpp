// Fits a device's part of a join into its memory.
#include "search/cell_worker.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "backend/assigner.h"
#include "io/read_ahead.h"

namespace hrxdb {
namespace {

using backend::CellMembers;
using backend::Resident;
using kernels::FoundPair;

// A larger window would gain nothing, and would lengthen the first load, which no work overlaps.
constexpr std::uint64_t kAmpleWindowBytes = std::uint64_t{4} << 30;
// For each member, besides its values and its code: its number, and what is kept with the code.
constexpr std::uint64_t kMemberBytes = 32;

// Without the whole corpus, the members take half of the budget, two windows an eighth each, and the
// workspace the last quarter.
class DeviceCellWorker final : public CellWorker {
 public:
  DeviceCellWorker(backend::Source source, const backend::JoinRule& rule, Device device,
                   std::uint64_t budget_bytes, bool may_hold_all, DeviceOptions options)
      : source_{std::move(source)}, rule_{rule}, device_{std::move(device)}, options_{std::move(options)} {
    const std::uint64_t loaded_bytes = device_.backend->footprint(source_, options_).row_bytes;
    const std::uint64_t code_bytes = kernels::sketch_dims(source_.dims) + kMemberBytes;
    const bool is_limited = options_.memory_bytes != 0;
    if (may_hold_all && source_.rows * (loaded_bytes + code_bytes) <= budget_bytes / 4 * 3) {
      most_members_ = window_rows_ = source_.rows;
      if (is_limited) options_.memory_bytes = budget_bytes - source_.rows * loaded_bytes;
      whole_ = device_.load(source_, options_);
      return;
    }
    const std::uint64_t row_bytes = std::max<std::uint64_t>(loaded_bytes, source_.row_bytes());
    most_members_ = std::clamp<std::uint64_t>(budget_bytes / 2 / (row_bytes + code_bytes), 1, source_.rows);
    window_rows_ = std::max<std::uint64_t>(std::min(budget_bytes / 8, kAmpleWindowBytes) / row_bytes, 1);
    if (is_limited) options_.memory_bytes = budget_bytes / 4 + most_members_ * code_bytes;
  }

  [[nodiscard]] std::string device() const override { return device_.name; }
  [[nodiscard]] std::uint64_t most_members() const override { return most_members_; }

  [[nodiscard]] std::shared_ptr<void> loaded_rows() const override { return whole_; }

  LabelledRows label(std::span<const float> centroids, RowRange rows,
                     std::span<std::uint32_t> labels) override {
    LabelledRows all;
    for_each_window(rows, [&](RowRange window, const std::shared_ptr<Resident>& loaded) {
      const auto assigner = device_.backend->make_assigner(source_.slice(window), loaded, rule_.cell_metric(),
                                                           device_.ordinal, options_);
      const RowRange wanted = window & rows;
      std::ranges::copy(
          assigner->assign(centroids).labels.subspan(wanted.begin - window.begin, wanted.size()),
          &labels[wanted.begin - rows.begin]);
      std::uint64_t row = wanted.begin - rows.begin;
      for (const double squares : assigner->squares().subspan(wanted.begin - window.begin, wanted.size())) {
        all.stats.add({.bad_rows = std::isnan(squares) ? 1U : 0U, .zero_rows = squares == 0 ? 1U : 0U},
                      row++);
        all.longest_squares = std::max(all.longest_squares, squares);
      }
    });
    return all;
  }

  void join(const CellMembers& cells, std::span<const std::uint32_t> labels,
            const backend::PairHandler& handler) override {
    if (!whole_) return join_copy(cells, labels, handler);
    if (!joiner_) joiner_ = device_.backend->make_joiner(rule_, whole_, device_.ordinal, options_);
    joiner_->begin(cells);
    joiner_->join(*whole_, labels, handler);
  }

  [[nodiscard]] SearchStats stats() const override {
    SearchStats all = stats_;
    if (joiner_) joiner_->report(all);
    return all;
  }

 private:
  // Calls use(its rows, its loaded rows) for windows that cover `rows`. The next one loads meanwhile.
  template <typename Use>
  void for_each_window(RowRange rows, const Use& use) {
    if (whole_) return use({0, source_.rows}, whole_);
    struct Window {
      RowRange rows;
      std::unique_ptr<ReadAhead> pages;
      std::shared_ptr<Resident> loaded;
    };
    const auto load = [&](std::uint64_t first) -> Window {
      const RowRange own = rows & RowRange{first, first + window_rows_};
      if (own.empty()) return {};
      const backend::Source slice = source_.slice(own);
      return {own, device_.is_cpu() ? std::make_unique<ReadAhead>(slice.segments) : nullptr,
              device_.backend->load(slice, device_.ordinal, options_)};
    };
    const std::shared_ptr<void> recycling = device_.backend->recycle_memory(device_.ordinal);
    for (Window window = load(rows.begin); window.loaded;) {
      Window next = load(window.rows.end);
      use(window.rows, window.loaded);
      window = std::move(next);
    }
  }

  void join_copy(CellMembers cells, std::span<const std::uint32_t> labels,
                 const backend::PairHandler& handler) {
    // The copy has the members in the corpus's order, so that it reads the files from start to end.
    std::vector<std::uint32_t> places(source_.rows);
    for (const std::uint32_t row : cells.rows) places[row] = 1;
    std::vector<std::uint64_t> rows;
    for (std::uint64_t row = 0; row < source_.rows; ++row) {
      if (std::exchange(places[row], static_cast<std::uint32_t>(rows.size())) != 0) rows.push_back(row);
    }
    std::vector<std::uint32_t> members(cells.rows.size());
    std::ranges::transform(cells.rows, members.begin(), [&](std::uint32_t row) { return places[row]; });
    places = std::vector<std::uint32_t>{};
    cells.rows = members;

    const auto joiner = device_.backend->make_joiner(
        rule_, device_.backend->load_copy(source_, rows, device_.ordinal, options_), device_.ordinal,
        options_);
    joiner->begin(cells);
    for_each_window({0, source_.rows}, [&](RowRange window, const std::shared_ptr<Resident>& loaded) {
      joiner->join(*loaded, labels.subspan(window.begin, window.size()),
                   [&](std::span<FoundPair> pairs, double share) {
                     for (FoundPair& pair : pairs) {
                       pair.visitor += static_cast<std::uint32_t>(window.begin);
                       pair.member = static_cast<std::uint32_t>(rows[pair.member]);
                     }
                     handler(pairs,
                             share * static_cast<double>(window.size()) / static_cast<double>(source_.rows));
                   });
    });
    joiner->report(stats_);
  }

  const backend::Source source_;
  const backend::JoinRule rule_;
  const Device device_;
  DeviceOptions options_;
  std::uint64_t most_members_ = 0;
  std::uint64_t window_rows_ = 0;
  std::shared_ptr<Resident> whole_;
  std::unique_ptr<backend::Joiner> joiner_;  // Only for the whole corpus.
  SearchStats stats_;
};

}  // namespace

std::unique_ptr<CellWorker> make_cell_worker(backend::Source source, const backend::JoinRule& rule,
                                             Device device, std::uint64_t budget_bytes, bool may_hold_all,
                                             DeviceOptions options) {
  return std::make_unique<DeviceCellWorker>(std::move(source), rule, std::move(device), budget_bytes,
                                            may_hold_all, std::move(options));
}

}  // namespace hrxdb
