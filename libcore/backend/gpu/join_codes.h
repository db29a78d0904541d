// The 8-bit codes with which a GPU joins rows by cells.
//
// A join starts with the sketch of whole rows, and changes to a head once it is clear that this pays. A head
// is quicker to scan, but passes more pairs that are not close. If it passes too many, the join goes back to
// the whole sketch, until the next longer head would pay.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "backend/break_even.h"
#include "backend/gpu/resident.h"
#include "backend/gpu/scans.h"

namespace hrxdb::gpu {

// What the scan of one step came to.
struct JoinWork {
  double tasks = 0;
  double candidates = 0;
};

class JoinCodes {
 public:
  // The members' rows have arrived. Both they and the stream must outlive it.
  JoinCodes(GpuResident& members, std::vector<float> axis, const Stream& stream,
            const DeviceOptions& options);

  [[nodiscard]] const EncodedRows& of_members() const { return member_codes_->encoded(); }
  // For a slice of the visitors. The codes are valid until the next call, or until they change.
  EncodedRows of_visitors(const GpuResident& visitors, RowRun slice);
  [[nodiscard]] std::uint64_t member_bytes() const { return member_codes_->bytes(); }

  // Heads are used only if building one has this much memory to spare.
  void allow_heads(std::uint64_t spare_bytes);
  // Each of these returns whether it has changed the codes. The first judges a scan before its candidates are
  // scored, and the second follows the step.
  bool drop_loose_head(JoinWork scan);
  bool adopt_head(JoinWork scan, double tasks_to_come);

 private:
  [[nodiscard]] std::optional<Encoding> next_head() const;
  [[nodiscard]] double seconds_saved(Encoding head, double tasks) const;
  [[nodiscard]] DeviceSketch room_for(const Rows& rows) const;
  void change_to(Encoding encoding);

  GpuResident& members_;
  const std::vector<float> axis_;
  const Stream& stream_;
  const Parallel parallel_;
  const GpuSchedule schedule_;
  const backend::HeadBasis* basis_ = nullptr;

  Encoding encoding_ = Encoding::kSketch8;
  std::optional<DeviceSketch> member_codes_;
  std::optional<DeviceSketch> visitor_codes_;  // For visitors that are not the members' own rows.
  std::uint32_t visitor_rows_ = 0;

  bool is_forced_ = false;
  bool may_try_heads_ = false;
  std::uint32_t longest_tried_ = 0;  // The length of a head. Only longer ones are left.
  backend::BreakEven building_;
  JoinWork without_head_;      // Summed over the scans of the whole sketch.
  double credit_seconds_ = 0;  // What the present head may still lose on candidates.
};

}  // namespace hrxdb::gpu
