#include "backend/byte_rows.h"

#include <algorithm>
#include <array>
#include <mutex>
#include <utility>

#include "backend/delegate.h"

namespace hrxdb::backend {
namespace {

class ByteResident final : public Resident, public std::enable_shared_from_this<ByteResident> {
 public:
  ByteResident(Source source, FormLoader load) : source_{std::move(source)}, load_{std::move(load)} {}

  std::unique_ptr<Engine> make_engine(const DeviceOptions& options) override;

  Resident& in_form(Form form, const DeviceOptions& options) {
    const std::lock_guard lock{mutex_};
    std::shared_ptr<Resident>& resident = residents_[static_cast<std::size_t>(form)];
    if (!resident) resident = load_(source_, form, options);
    return *resident;
  }

  [[nodiscard]] const Source& source() const { return source_; }

 private:
  const Source source_;
  const FormLoader load_;
  std::mutex mutex_;
  std::array<std::shared_ptr<Resident>, 2> residents_;
};

// A call with a batch goes to the engine for its metric, and any other to the one that was used last.
class ByteEngine final : public Delegate {
 public:
  ByteEngine(std::shared_ptr<ByteResident> resident, DeviceOptions options)
      : Delegate{resident->in_form(form_for(options.expected_metric), options).make_engine(options)},
        resident_{std::move(resident)},
        options_{std::move(options)} {}

  void search(const Batch& batch, HitLists lists) override { use(batch.metric).search(batch, lists); }
  void score_all(const Batch& batch, std::span<float> scores) override {
    use(batch.metric).score_all(batch, scores);
  }
  void score_rows(const Batch& batch, RowLists lists, std::span<float> scores) override {
    use(batch.metric).score_rows(batch, lists, scores);
  }
  void vote(const Batch& batch, const Poll& poll, std::vector<kernels::Votes>& votes) override {
    use(batch.metric).vote(batch, poll, votes);
  }
  double time_scan(const Batch& batch) override { return use(batch.metric).time_scan(batch); }

  // Packed rows on a device do not know their sign.
  void gather(std::span<const std::uint64_t> rows, std::span<float> values) override {
    resident_->source().gather(rows, values);
  }

 private:
  Engine& use(Metric metric) {
    if (form_for(metric) != form_) {
      if (!other_) other_ = resident_->in_form(form_for(metric), options_).make_engine(options_);
      other_ = replace_inner(std::move(other_));
      form_ = form_for(metric);
    }
    return inner();
  }

  const std::shared_ptr<ByteResident> resident_;
  const DeviceOptions options_;
  Form form_ = form_for(options_.expected_metric);
  std::unique_ptr<Engine> other_;
};

std::unique_ptr<Engine> ByteResident::make_engine(const DeviceOptions& options) {
  return std::make_unique<ByteEngine>(shared_from_this(), options);
}

}  // namespace

std::shared_ptr<Resident> load_in_any_form(Source source, const DeviceOptions& options, FormLoader load) {
  if (!source.later_tiers.empty()) return load(std::move(source), Form::kBits, options);
  const auto has_bytes = [](const RowBlock& segment) { return value_bytes(segment.dtype) == 1; };
  if (!std::ranges::all_of(source.segments, has_bytes))
    return load(std::move(source), Form::kNumbers, options);

  auto resident = std::make_shared<ByteResident>(std::move(source), std::move(load));
  resident->in_form(form_for(options.expected_metric), options);
  return resident;
}

Resident& resident_in_form(Resident& any_form, Form form, const DeviceOptions& options) {
  auto* bytes = dynamic_cast<ByteResident*>(&any_form);
  return bytes != nullptr ? bytes->in_form(form, options) : any_form;
}

}  // namespace hrxdb::backend
