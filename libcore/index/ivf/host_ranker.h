// Gives candidates their exact scores where the corpus lies, in its mapped files, and keeps the best.
#pragma once

#include <cstdint>
#include <vector>

#include "backend/list_scanner.h"
#include "base/thread_pool.h"

namespace hrxdb::index::ivf {

class HostRanker {
 public:
  HostRanker(const backend::InvertedLists& lists, std::uint32_t dims, backend::Engine& rows,
             Parallel& parallel)
      : lists_{lists}, dims_{dims}, engine_{rows}, parallel_{parallel} {}

  // The scanner, which has no rows, names the candidates. With none, they are all eligible rows of the lists.
  void search(const backend::ListBatch& batch, backend::ListScanner* scanner, backend::HitLists lists);

 private:
  // Each fills starts_ and rows_ for some of the queries from `first` on.
  void take_shortlists(const backend::ListBatch& batch, std::size_t first, backend::ListScanner& scanner);
  void take_whole_lists(const backend::ListBatch& batch, std::size_t first);
  void keep_best(const backend::Batch& batch, std::size_t query, backend::HitLists lists) const;

  const backend::InvertedLists& lists_;
  const std::uint32_t dims_;
  backend::Engine& engine_;
  Parallel& parallel_;

  std::vector<Hit> candidates_;
  std::vector<std::uint64_t> counts_;
  std::vector<std::size_t> starts_;
  std::vector<std::uint64_t> rows_;
  std::vector<float> scores_;
};

}  // namespace hrxdb::index::ivf
