// The families that have voted for each row of a range, on the device.
#pragma once

#include <cstdint>
#include <vector>

#include "backend/engine.h"
#include "backend/gpu/resources.h"

namespace hrxdb::gpu {

class Ballots {
 public:
  // Queues the clearing of a box for these rows, of which there is at least one.
  BallotBox open(const Stream& stream, RowRun rows, const backend::Poll& poll) {
    const std::uint32_t count = rows.end - rows.begin;
    auto* families = families_.hold<std::uint8_t>(poll.families.size());
    stream.upload(families, poll.families.data(), poll.families.size());
    const BallotBox box{.rows = rows,
                        .families = families,
                        .voted = voted_.hold<Key>(count),
                        .min_votes = poll.min_votes,
                        .part_counts = part_counts_.hold<std::uint32_t>(kBallotParts),
                        .winners = winners_.hold<kernels::Votes>(count),
                        .winner_count = winner_count_.hold<std::uint32_t>(1)};
    stream.fill_with_zeros(box.voted, count * sizeof(Key));
    return box;
  }

  // Waits for the votes, and appends the rows that have enough.
  static void count(const Stream& stream, const BallotBox& box, std::vector<kernels::Votes>& votes) {
    count_votes(stream.enter(), box);
    stream.finish();
    votes.insert(votes.end(), box.winners, box.winners + *box.winner_count);
  }

  [[nodiscard]] std::size_t bytes() const {
    return families_.bytes() + voted_.bytes() + part_counts_.bytes() + winners_.bytes();
  }

 private:
  DeviceBuffer families_;
  DeviceBuffer voted_;
  DeviceBuffer part_counts_;
  PinnedBuffer winners_;
  PinnedBuffer winner_count_;
};

}  // namespace hrxdb::gpu
