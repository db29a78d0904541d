// The rows that pass a condition.
#include "base/errors.h"
#include "hrxdb/column.h"

namespace hrxdb {

RowSet rows_passing(const Corpus& corpus, std::string_view /*condition*/, unsigned /*threads*/) {
  throw usage_error(corpus.name() + " has no columns");
}

RowSet rows_failing(const Corpus& corpus, std::string_view condition, unsigned threads) {
  return rows_passing(corpus, condition, threads);
}

}  // namespace hrxdb
