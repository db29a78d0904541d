// Hashes the queries that a job has answered.
#include "jobs/resume/query_position.h"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "base/digest.h"

namespace hrxdb::jobs {
namespace {

constexpr std::uint64_t kQueriesPerSkip = 256;

}  // namespace

QueryPosition::QueryPosition(Checkpoint& checkpoint, QueryReader& in) : checkpoint_{checkpoint} {
  const JobPosition& start = checkpoint.start();
  while (done_ < start.done) {
    const Queries* skipped = in.next(std::min(kQueriesPerSkip, start.done - done_));
    if (skipped == nullptr) break;
    advance(*skipped, 0, skipped->size(), false);
  }
  if (start.done > 0 && start.state != std::vector{digest_}) {
    throw cannot_resume(checkpoint.path(),
                        fmt::format("the first {} queries are not those that it was made from", start.done));
  }
}

void QueryPosition::advance(const Queries& queries, std::size_t first, std::size_t count,
                            bool can_resume_here) {
  static const QueryRules no_rules;
  done_ += count;
  for (std::size_t i = first; i < first + count; ++i) {
    const QueryRules& rules = queries.rules.empty() ? no_rules : queries.rules[i];
    Digest digest{digest_};
    digest.add(queries.entries[i].digest).add_list(queries.entries[i].error).add(rules.k.value_or(0));
    digest.add_list(rules.excluded_rows).add_list(rules.scored_rows);
    if (rules.only_rows) digest.add_list(*rules.only_rows);
    digest_ = digest.value();
  }
  if (can_resume_here) checkpoint_.mark({done_, {digest_}});
}

}  // namespace hrxdb::jobs
