// Weighs the time that a head saves in a join's scan against building it and scoring its extra candidates.
#include "backend/gpu/join_codes.h"

#include <utility>

#include "backend/gpu/encoding_choice.h"

namespace hrxdb::gpu {
namespace {

// As measured on a Hopper GPU. Only their ratios to the costs of building matter.
constexpr double kTaskSecondsPerByte = 33e-12;
constexpr double kCandidateSecondsPerValue = 0.8e-12;

}  // namespace

JoinCodes::JoinCodes(GpuResident& members, std::vector<float> axis, const Stream& stream,
                     const DeviceOptions& options)
    : members_{members},
      axis_{std::move(axis)},
      stream_{stream},
      parallel_{options.threads},
      schedule_{GpuSchedule::parse(options.schedule)} {
  const std::optional<Encoding> forced =
      kernels::longest_head(members.rows().dims, options.sketch == Sketch::kAuto ? schedule_.head : 0);
  is_forced_ = forced.has_value();
  if (forced) basis_ = members_.learn_basis(true, parallel_);
  change_to(forced.value_or(Encoding::kSketch8));
}

EncodedRows JoinCodes::of_visitors(const GpuResident& visitors, RowRun slice) {
  if (&visitors == &members_) return of_members().from(slice.begin);
  const Rows rows = visitors.rows().slice(slice.begin, slice.size());
  if (!visitor_codes_ || rows.count > visitor_rows_) {
    visitor_codes_.reset();
    visitor_codes_ = room_for(rows);
    visitor_rows_ = rows.count;
  }
  visitor_codes_->encode(rows, 0, stream_);
  return visitor_codes_->encoded();
}

void JoinCodes::allow_heads(std::uint64_t spare_bytes) {
  may_try_heads_ = !is_forced_ && spare_bytes >= 2 * backend::learning_bytes(members_.rows().dims);
}

bool JoinCodes::drop_loose_head(JoinWork scan) {
  if (!info(encoding_).is_head() || is_forced_) return false;
  const double extra = scan.candidates - scan.tasks * without_head_.candidates / without_head_.tasks;
  credit_seconds_ +=
      seconds_saved(encoding_, scan.tasks) - extra * members_.rows().dims * kCandidateSecondsPerValue;
  if (credit_seconds_ >= 0) return false;
  change_to(Encoding::kSketch8);
  return true;
}

bool JoinCodes::adopt_head(JoinWork scan, double tasks_to_come) {
  const std::optional<Encoding> head = next_head();
  if (!may_try_heads_ || !head || info(encoding_).is_head() || scan.tasks == 0) return false;
  without_head_ = {without_head_.tasks + scan.tasks, without_head_.candidates + scan.candidates};
  const Rows& rows = members_.rows();
  const double learning = basis_ != nullptr ? 0 : seconds_to_learn(rows, parallel_);
  const double cost = schedule_.free_heads ? 0 : learning + seconds_to_build(*head, rows);
  if (!building_.pays(seconds_saved(*head, scan.tasks), cost, seconds_saved(*head, tasks_to_come)))
    return false;

  building_ = {};
  basis_ = members_.learn_basis(false, parallel_);
  may_try_heads_ = basis_ != nullptr;
  if (!may_try_heads_) return false;
  longest_tried_ = info(*head).head_length;
  credit_seconds_ = cost;  // Giving the head up would waste as much.
  change_to(*head);
  return true;
}

// The scan takes whole steps, so only heads that fill theirs are worth trying.
std::optional<Encoding> JoinCodes::next_head() const {
  for (const Encoding head : kernels::kHeads) {
    const std::uint32_t length = info(head).head_length;
    if (length > longest_tried_ && length % kStepBytes == 0 && head_suits(head, members_.rows().dims))
      return head;
  }
  return std::nullopt;
}

double JoinCodes::seconds_saved(Encoding head, double tasks) const {
  const std::uint32_t whole_bytes = encoded_shape(members_.rows(), Encoding::kSketch8).query_bytes;
  return tasks * (whole_bytes - info(head).head_length) * kTaskSecondsPerByte;
}

DeviceSketch JoinCodes::room_for(const Rows& rows) const {
  if (!info(encoding_).is_head()) return {axis_, rows, encoding_, stream_};
  return {*basis_, rows, encoding_, stream_};
}

void JoinCodes::change_to(Encoding encoding) {
  encoding_ = encoding;
  visitor_codes_.reset();
  member_codes_.reset();
  member_codes_ = room_for(members_.rows());
  member_codes_->encode(members_.rows(), 0, stream_);
}

}  // namespace hrxdb::gpu
