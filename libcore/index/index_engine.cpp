#include "index/index_engine.h"

#include <fmt/core.h>

#include <utility>

#include "base/errors.h"
#include "base/names.h"
#include "index/index_type.h"
#include "kernels/contract/exact_score.h"

namespace hrxdb::index {

bool ranks_alike(Metric a, Metric b) {
  return a == b || (kernels::is_cosine(a) && kernels::is_cosine(b)) ||
         (kernels::is_euclidean(a) && kernels::is_euclidean(b));
}

IndexEngine::IndexEngine(File file, std::string device, std::unique_ptr<backend::Engine> exact)
    : file_{std::move(file)}, device_{std::move(device)}, exact_{std::move(exact)} {}

void IndexEngine::set_effort(Effort effort) {
  const Type& type = file_.type();
  const auto refusal = [&](std::string_view what) {
    return usage_error(fmt::format("{}: an index of type {} has no {}", file_.name(), type.name, what));
  };
  if (effort.probes != 0 && !type.has_probes) throw refusal("lists to probe");
  if (effort.rerank != 0 && !type.has_rerank) throw refusal("estimates to re-rank");
  effort_ = effort;
}

void IndexEngine::search(const backend::Batch& batch, backend::HitLists lists) {
  if (!ranks_alike(batch.metric, file_.metric())) {
    throw usage_error(fmt::format("{}: the index is for the metric {}, but the search asks for {}",
                                  file_.name(), name_of(file_.metric()), name_of(batch.metric)),
                      fmt::format("build one with hrxdb-index --metric {}", name_of(batch.metric)));
  }
  search_index(batch, effort_, lists);
}

}  // namespace hrxdb::index
