// The base of engines whose rows are split into shards.
#pragma once

#include <functional>
#include <optional>

#include "search/engines/best_lists.h"
#include "search/engines/parts.h"
#include "search/engines/shard.h"

namespace hrxdb::engines {

class Split : public HostBacked {
 public:
  Split(const backend::Source& source, unsigned threads) : HostBacked{source, threads}, rows_{source.rows} {}

  void search(const backend::Batch& batch, backend::HitLists lists) override;
  void score_all(const backend::Batch& batch, std::span<float> scores) override;
  void vote(const backend::Batch& batch, const backend::Poll& poll,
            std::vector<kernels::Votes>& votes) override;
  [[nodiscard]] backend::Census census() override;
  double time_read_control() override;
  double time_scan(const backend::Batch& batch) override;

 protected:
  using Visit = std::function<void(Shard& shard)>;

  // Visits each shard that has any of these rows, in any order and on any threads.
  virtual void for_each_shard(RowRange rows, const Visit& visit) = 0;
  // Adds the hits of the batch's rows to `best`, and tells of each shard once they are in.
  void search_into(const backend::Batch& batch, BestLists& best, const Visit& on_merged);
  void set_census(const backend::Census& census) { census_ = census; }

 private:
  // for_each_shard(), which also takes the census if there is none yet and every shard is visited.
  void pass(RowRange rows, const Visit& visit);
  double total_seconds(const std::function<double(Shard& shard)>& time);

  std::uint64_t rows_;
  std::optional<backend::Census> census_;
};

}  // namespace hrxdb::engines
