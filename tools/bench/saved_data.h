// Saves a trial's data as .npy files, so that other programs can be timed on exactly the same values.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>

#include "base/thread_pool.h"
#include "bench/trial.h"
#include "cli/files.h"
#include "hrxdb/files.h"
#include "hrxdb/searcher.h"

namespace hrxdb::bench {

enum class RowOrigin : std::uint8_t { kFiles, kGenerated, kArranged };

struct SavedFiles {
  std::string rows;     // Its first rows are the trial's. Empty if the rows came from the user's files.
  std::string queries;  // Its first rows are the first timed batch.
  std::string hits;     // The hits of up to 1,000 of those queries.
};

class DataFolder {
 public:
  // Creates the folder if need be. None of the `inputs` is ever replaced.
  DataFolder(std::filesystem::path path, JobFiles inputs);

  SavedFiles save(const Trial& trial, RowOrigin origin, Searcher& searcher, Parallel& parallel);

 private:
  struct RowFile {
    std::string path;
    std::uint64_t rows = 0;
  };

  [[nodiscard]] std::string output(const std::string& name) const;
  std::string save_generated_rows(const Corpus& corpus);

  std::filesystem::path path_;
  JobFiles inputs_;
  std::map<std::uint32_t, RowFile> longest_by_dims_;
};

}  // namespace hrxdb::bench
