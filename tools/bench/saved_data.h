// A trial's data as .npy files, so that other programs can be timed on the very same values.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>

#include "base/thread_pool.h"
#include "bench/trial.h"
#include "cli/files.h"
#include "hrxdb/searcher.h"

namespace hrxdb::bench {

enum class RowOrigin : std::uint8_t { kFiles, kGenerated, kArranged };

struct SavedFiles {
  std::string rows;     // Starts with the trial's rows. Empty if those are the user's files.
  std::string queries;  // Starts with the first timed batch.
  std::string hits;     // The rows that the first of those queries find.
};

class DataFolder {
 public:
  // Creates the folder if need be. None of the `inputs` is ever replaced.
  DataFolder(std::filesystem::path path, cli::Files inputs);

  SavedFiles save(const Trial& trial, RowOrigin origin, Searcher& searcher, Parallel& parallel);

 private:
  struct RowFile {
    std::string path;
    std::uint64_t rows = 0;
  };

  [[nodiscard]] std::string output(const std::string& name) const;
  std::string save_generated_rows(const Corpus& corpus);

  std::filesystem::path path_;
  cli::Files inputs_;
  std::map<std::uint32_t, RowFile> longest_by_dims_;
};

}  // namespace hrxdb::bench
