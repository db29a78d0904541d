// Builds error messages, and rewrites the option names in them for a front end such as the command line.
#include "base/errors.h"

#include <system_error>

#include "base/text.h"

namespace hrxdb {
namespace {

// Every option that a message may name. Any other text in backquotes, such as part of a file name, came from
// the user and is left alone.
constexpr std::string_view kOptionNames =
    "bins components dedup edges first_row right values key_bits min_votes pairs save "
    "as_string by column dense descending device dims dtype duplicates exclude_ids exclude_query_id "
    "exclude_rows file_order format group_by header id_field ids ignore_query_rules index input_format k "
    "keep max_score memory metric min_score mpi normalize only_ids only_rows output probes queries "
    "query_dtype query_field query_format query_header query_id_field query_ids query_rows recall rerank "
    "resume row_offset rows run_name scores_out self self_test show sketch skip_bad stats store type "
    "vector_field where against kept_out labels_out output_header prefer qrels query_show relative_margin "
    "skip prefix match min_margin documents lengths query_lengths";

}  // namespace

std::string spell_options(std::string_view message,
                          const std::function<std::string(std::string_view)>& spell) {
  std::string spelt;
  for (std::size_t at = 0; at < message.size(); ++at) {
    const std::size_t close = message[at] == '`' ? message.find('`', at + 1) : std::string_view::npos;
    // An error in a condition quotes the user's text, as in "at character 9, `rows`".
    const bool is_quoted = at >= 3 && is_digit(message[at - 3]) && message.substr(at - 2, 2) == ", ";
    const bool is_option = close != std::string_view::npos && !is_quoted &&
                           has_word(kOptionNames, message.substr(at + 1, close - at - 1));
    spelt += is_option ? spell(message.substr(at + 1, close - at - 1)) : std::string{message[at]};
    if (is_option) at = close;
  }
  return spelt;
}

Error io_error(const std::string& path, const char* action, int error_number) {
  const std::string reason = std::generic_category().message(error_number);
  return {ErrorKind::kData, path + ": cannot " + action + ": " + reason, "", error_number};
}

}  // namespace hrxdb
