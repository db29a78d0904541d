// What other search tools and libraries call our options, so that a front end can suggest ours.
#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include "base/text.h"

namespace hrxdb {

// Returns our name for the option, with underscores, or "". The given name may have dashes instead.
inline std::string_view own_option_for(std::string name) {
  struct Synonyms {
    std::string_view own;
    std::string_view foreign;
  };
  constexpr std::array<Synonyms, 11> kSynonyms{{
      {"k",
       "top_k topk top top_n limit count knn neighbors neighbours n_neighbors num_neighbors n_results "
       "clusters n_clusters"},
      {"min_score", "threshold score_threshold similarity_threshold min_similarity min_sim cutoff"},
      {"max_score", "radius max_distance distance_threshold eps"},
      {"where", "filter filters expr condition predicate"},
      {"metric", "distance similarity space score_function metric_type distance_type"},
      {"show", "select columns fields output_fields include"},
      {"threads", "jobs n_jobs workers num_threads n_threads nthreads"},
      {"device", "gpu cuda use_gpu"},
      {"probes", "nprobe nprobes n_probes"},
      {"lists", "nlist n_lists num_partitions"},
      {"rounds", "niter n_iter max_iter iterations"},
  }};
  std::ranges::replace(name, '-', '_');
  const auto found =
      std::ranges::find_if(kSynonyms, [&](Synonyms row) { return has_word(row.foreign, name); });
  return found != kSynonyms.end() ? found->own : "";
}

}  // namespace hrxdb
