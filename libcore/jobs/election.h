// The job of hrxdb-vote: anchors from a reader, their votes to a writer.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "hrxdb/searcher.h"
#include "records/output/vote_writer.h"
#include "records/queries/query_reader.h"

namespace hrxdb::jobs {

class Election {
 public:
  // Reads all the anchors, for a metric that suits the corpus. The options' bounds stand in for those that an
  // anchor lacks. If there are bad anchors, it tells the handler of each and then throws, because any row's
  // count could be wrong without them.
  Election(QueryReader& in, const Corpus& corpus, SearchOptions options,
           const BadQueryHandler& on_bad_anchor);

  [[nodiscard]] std::size_t anchor_count() const { return bounds_.size(); }
  // In the order of their first anchors.
  [[nodiscard]] const std::vector<std::string>& families() const { return names_; }

  // Finishes the writer. `on_rows` is told of each further count of rows that are done.
  void count(Searcher& searcher, unsigned min_votes, VoteWriter& out,
             const std::function<void(std::size_t)>& on_rows) const;

 private:
  void admit(Query& anchor, const QueryRules& rules);

  SearchOptions options_;
  std::vector<float> values_;
  std::vector<ScoreBounds> bounds_;
  std::vector<std::uint8_t> families_;
  std::vector<std::string> names_;
};

}  // namespace hrxdb::jobs
