// Formats SearchStats as one line of JSON on stderr.
#include "cli/stats.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "base/names.h"

namespace hrxdb::cli {

void print_stats(Tool& tool, const SearchStats& stats, const Corpus& corpus) {
  using Json = nlohmann::ordered_json;
  auto seconds = stats.seconds;
  for (auto& [phase, time] : seconds) time = std::round(time * 1e6) / 1e6;
  const Json json{
      {"device", stats.device},
      {"kernel", stats.kernel},
      {"schedule", stats.schedule},
      {"profile", stats.profile.empty() ? Json() : Json(stats.profile)},
      {"rows", corpus.rows()},
      {"dims", corpus.dims()},
      {"dtype", name_of(corpus.dtype())},
      {"queries", stats.queries},
      {"rows_rescored", stats.rows_rescored},
      {"seconds", seconds},
      {"bytes", stats.bytes},
  };
  tool.end_progress();
  tool.console().print_line(json.dump(-1, ' ', false, Json::error_handler_t::replace));
}

}  // namespace hrxdb::cli
