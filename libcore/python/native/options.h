// Fills the library's options from keywords, which are the tools' options with underscores.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "hrxdb/jobs.h"
#include "python/native/keywords.h"

namespace hrxdb::python {

// All but `ids`, whose meaning depends on the source.
ReadOptions read_options(Keywords& keywords);
DeviceOptions device_options(Keywords& keywords);
// `metric`, `min_score` and `max_score`.
void take_scoring(Keywords& keywords, JobOptions& options);

// Row numbers, or a mask of the corpus's rows.
std::vector<std::uint64_t> row_list(const Keyword& keyword, std::uint64_t corpus_rows);
// Strings, or whole numbers, which stand for their digits.
std::vector<std::string> id_list(const Keyword& keyword);

// A filter whose lists may be in memory.
class Filter {
 public:
  Filter(Keywords& keywords, std::uint64_t corpus_rows);

  // Looks the ids up, which may read files.
  [[nodiscard]] RowFilter resolve(const Corpus& corpus, const WarningHandler& warn) const;
  [[nodiscard]] bool has_lists() const { return has_lists_; }

 private:
  RowFilter filter_;
  std::vector<std::string> excluded_ids_;
  std::optional<std::vector<std::string>> only_ids_;
  bool has_lists_ = false;
};

}  // namespace hrxdb::python
