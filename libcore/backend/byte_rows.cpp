// Keeps one Resident for each encoding of 8-bit rows, and routes each search to the right one by its metric.
#include "backend/byte_rows.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "backend/forwarding_engine.h"

namespace hrxdb::backend {
namespace {

class ByteResident final : public Resident, public std::enable_shared_from_this<ByteResident> {
 public:
  ByteResident(Source source, RowLoader load) : source_{std::move(source)}, load_{std::move(load)} {}

  std::unique_ptr<Engine> make_engine(const DeviceOptions& options) override;

  Resident& loaded_as(Encoding encoding, const DeviceOptions& options) {
    const std::lock_guard lock{mutex_};
    std::shared_ptr<Resident>& resident = residents_[encoding];
    if (!resident) resident = load_(source_, encoding, options);
    return *resident;
  }

  [[nodiscard]] const Source& source() const { return source_; }

 private:
  const Source source_;
  const RowLoader load_;
  std::mutex mutex_;
  PerEncoding<std::shared_ptr<Resident>> residents_;
};

// Sends each batch to the engine for its metric. Calls without a batch go to the engine that was used last.
class ByteEngine final : public ForwardingEngine {
 public:
  ByteEngine(std::shared_ptr<ByteResident> resident, DeviceOptions options)
      : ForwardingEngine{resident->loaded_as(kernels::encoding_for(options.expected_metric), options)
                             .make_engine(options)},
        resident_{std::move(resident)},
        options_{std::move(options)} {}

  void search(const Batch& batch, HitLists lists) override { use(batch.metric).search(batch, lists); }
  void score_all(const Batch& batch, std::span<float> scores) override {
    use(batch.metric).score_all(batch, scores);
  }
  void score_rows(const Batch& batch, RowLists lists, std::span<float> scores) override {
    use(batch.metric).score_rows(batch, lists, scores);
  }
  void vote(const Batch& batch, const VoteRule& rule, std::vector<kernels::Votes>& votes) override {
    use(batch.metric).vote(batch, rule, votes);
  }
  Benchmarks benchmarks() override {
    Benchmarks own = inner().benchmarks();
    own.time_scan = [this](const Batch& batch) { return use(batch.metric).benchmarks().time_scan(batch); };
    return own;
  }

  // Reads from the host, because rows stored as packed bits no longer record whether their bytes are signed.
  void gather(std::span<const std::uint64_t> rows, std::span<float> values) override {
    resident_->source().gather(rows, values);
  }

 private:
  Engine& use(Metric metric) {
    if (kernels::encoding_for(metric) != encoding_) {
      if (!other_)
        other_ = resident_->loaded_as(kernels::encoding_for(metric), options_).make_engine(options_);
      other_ = replace_inner(std::move(other_));
      encoding_ = kernels::encoding_for(metric);
    }
    return inner();
  }

  const std::shared_ptr<ByteResident> resident_;
  const DeviceOptions options_;
  Encoding encoding_ = kernels::encoding_for(options_.expected_metric);
  std::unique_ptr<Engine> other_;
};

std::unique_ptr<Engine> ByteResident::make_engine(const DeviceOptions& options) {
  return std::make_unique<ByteEngine>(shared_from_this(), options);
}

}  // namespace

std::shared_ptr<Resident> load_for_any_metric(Source source, const DeviceOptions& options, RowLoader load) {
  if (!source.later_tiers.empty()) return load(std::move(source), Encoding::kBits, options);
  const auto has_bytes = [](const RowBlock& segment) { return value_bytes(segment.dtype) == 1; };
  if (!std::ranges::all_of(source.segments, has_bytes))
    return load(std::move(source), Encoding::kValues, options);

  auto resident = std::make_shared<ByteResident>(std::move(source), std::move(load));
  resident->loaded_as(kernels::encoding_for(options.expected_metric), options);
  return resident;
}

Resident& resident_for(Resident& any_metric, Encoding encoding, const DeviceOptions& options) {
  auto* bytes = dynamic_cast<ByteResident*>(&any_metric);
  return bytes != nullptr ? bytes->loaded_as(encoding, options) : any_metric;
}

}  // namespace hrxdb::backend
