// What hrxdb.Corpus wraps: a corpus, the device that it is searched on, and all that stays loaded between
// calls. Any number of threads may use it, and so may a forked child.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "hrxdb/jobs.h"
#include "python/native/call.h"

namespace hrxdb::python {

// A searcher, and what it was made for.
struct KeptSearcher {
  Searcher searcher;
  std::optional<Index> index;
  std::uint64_t expected_queries = 0;
  std::string device;
};

// The rules of the last search, which the next one often shares.
struct KeptRules {
  std::vector<std::string> where;
  std::string group_by;
  RowSet excluded;
  Groups groups;
};

struct KeptIndex {
  std::string path;
  std::filesystem::file_time_type written;
  Index index;
};

// All of this is guarded by the GIL.
struct Loaded {
  Corpus corpus;
  std::shared_ptr<Warnings> warnings;
  std::uint32_t prefix = 0;
  std::vector<KeptSearcher> idle;  // A search takes one out while it runs.
  std::optional<KeptRules> rules;
  std::optional<KeptIndex> index;
  std::vector<std::shared_ptr<void>> of_last_job;
  std::uint64_t queries = 0;
  std::string device;  // That of the last call.
  bool has_used_gpu = false;

  void note_device(const std::string& name);
  Index open_index(const std::string& path);
};

class OpenCorpus {
 public:
  static std::unique_ptr<OpenCorpus> of_files(nb::handle paths, const nb::dict& given);
  static std::unique_ptr<OpenCorpus> of_array(nb::handle matrix, const nb::dict& given, const char* role);
  static std::unique_ptr<OpenCorpus> of_table(const nb::capsule& stream, const nb::dict& given);

  OpenCorpus(Loaded loaded, DeviceOptions options, std::vector<std::string> files = {});
  OpenCorpus(const OpenCorpus&) = delete;
  OpenCorpus& operator=(const OpenCorpus&) = delete;
  ~OpenCorpus();

  // Hold the result for as long as a call runs. Throws if the files have changed.
  [[nodiscard]] std::shared_ptr<Loaded> loaded();
  [[nodiscard]] DeviceOptions device(const Loaded& loaded) const;
  // Throws if writing `path` would change one of the corpus's files or folders.
  void guard_against(const std::string& role, const std::string& path) const;

 private:
  // Whether this process is a child that has inherited state which it cannot use or free.
  [[nodiscard]] bool is_stranded() const;
  void abandon();
  void check_files();

  std::shared_ptr<Loaded> loaded_;
  DeviceOptions device_;
  std::vector<std::string> paths_;
  std::chrono::steady_clock::time_point next_check_;
  unsigned generation_;  // How many forks lie between the first process and the one that last used it.
};

}  // namespace hrxdb::python
