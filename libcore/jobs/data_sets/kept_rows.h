// Writes the rows that deduplication keeps as a new data set: a folder like the corpus's own, or one file.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "hrxdb/corpus.h"
#include "hrxdb/job.h"
#include "hrxdb/row_set.h"
#include "io/staged_folder.h"

namespace hrxdb {
struct Segment;
}

namespace hrxdb::jobs {

class KeptRows {
 public:
  // Throws now if the rows could not be written there later. `against` is only kept from being overwritten.
  KeptRows(Corpus corpus, std::string path, const std::optional<Corpus>& against, const std::string& output);

  // Nothing appears until commit().
  void write(const RowSet& left_out, const JobControl& control);
  void commit();

 private:
  struct Copy {
    std::string from;
    std::filesystem::path to;       // Within the new folder.
    const Segment* rows = nullptr;  // Null for a file that is copied as it is.
  };

  void plan_folder();
  void plan_file();
  void write_table(const RowSet& left_out, const std::string& path, const JobControl& control) const;

  Corpus corpus_;
  std::string path_;
  bool is_folder_;
  std::vector<Copy> copies_;  // Empty if the rows of several files go into one.
  std::optional<StagedFolder> staged_;
};

}  // namespace hrxdb::jobs
