#include "search/plain_search.h"

#include <algorithm>
#include <span>
#include <utility>

namespace hrxdb {

bool is_plain(const Request& request) {
  if (request.has_own_rules() || request.options().groups) return false;
  return request.k(0) <= std::min(request.searcher().limits.depth,
                                  request.has_threshold(0) ? Forecast::kFirstLength : kAllRows);
}

void answer_plainly(const Request& request, ResultsBuilder& out) {
  const std::uint64_t k = request.k(0);
  const std::size_t step = std::min(out.page_hits() / k, request.size());
  for (std::size_t begin = 0; begin < request.size(); begin += step) {
    const std::size_t end = std::min(begin + step, request.size());
    const std::span good = request.good_queries(begin, end);
    const std::span room = out.make_room(good.size() * k);
    const std::span counts = request.searcher().search(request.batch(good, k), room);

    for (std::size_t query = begin, i = 0; query < end; ++query) {
      std::span<const Hit> hits;
      if (request.error(query).empty()) {
        hits = room.subspan(i * k, counts[i]);
        ++i;
      }
      request.check_ranked(query, hits);
      if (request.error(query).empty()) {
        out.add_in_place(hits);
      } else {
        out.add_error(std::move(request.error(query)));
      }
    }
  }
}

}  // namespace hrxdb
