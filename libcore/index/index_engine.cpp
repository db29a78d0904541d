#include "index/index_engine.h"

#include <fmt/core.h>

#include <utility>

#include "base/errors.h"
#include "base/names.h"
#include "index/index_type.h"
#include "kernels/contract/exact_score.h"

namespace hrxdb::index {

namespace {

bool ranks_alike(Metric a, Metric b) {
  return a == b || (kernels::is_cosine(a) && kernels::is_cosine(b)) ||
         (kernels::is_euclidean(a) && kernels::is_euclidean(b));
}

}  // namespace

void expect_effort(const File& file, Effort effort) {
  const Type& type = file.type();
  const auto refusal = [&](std::string_view what) {
    return usage_error(fmt::format("{}: an index of type {} has no {}", file.name(), type.name, what));
  };
  if (effort.probes != 0 && !type.has_probes) throw refusal("lists to probe");
  if (effort.rerank != 0 && !type.has_rerank) throw refusal("estimates to re-rank");
}

void expect_metric(const File& file, Metric metric) {
  if (!ranks_alike(metric, file.metric())) {
    throw usage_error(fmt::format("{}: the index is for the metric {}, but the search asks for {}",
                                  file.name(), name_of(file.metric()), name_of(metric)),
                      fmt::format("build one with hrxdb-index --metric {}", name_of(metric)));
  }
}

IndexEngine::IndexEngine(File file, std::string device, std::unique_ptr<backend::Engine> exact)
    : file_{std::move(file)}, device_{std::move(device)}, exact_{std::move(exact)} {}

void IndexEngine::set_effort(Effort effort) {
  expect_effort(file_, effort);
  effort_ = effort;
}

void IndexEngine::search(const backend::Batch& batch, backend::HitLists lists) {
  expect_metric(file_, batch.metric);
  search_index(batch, effort_, lists);
}

}  // namespace hrxdb::index
