// Everything that a job's output depends on: its options and its input files. A job may resume only from a
// checkpoint with the same identity.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "hrxdb/jobs.h"
#include "store/corpus_impl.h"

namespace hrxdb {

class JobIdentity {
 public:
  // Two jobs are the same if their facts are.
  struct Fact {
    std::string name;  // "`k`", or "CORPUS 2" for a file. Like the value, it has no tab or line ending.
    std::string value;
    std::string path;  // Set for a file. It is not compared, so a file may move between runs.
  };

  void add_option(const std::string& name, const std::string& value);
  // Stamp the files before they are opened, so that no change goes unseen.
  void add_files(const std::string& role, std::span<const StampedFile> files);

  // The role of an input that is a pipe, if there is one. We cannot tell whether another run reads the same
  // data from it.
  [[nodiscard]] const std::optional<std::string>& piped_input() const { return piped_input_; }

  // Throws if a file has been cut, rewritten, replaced or removed since it was added.
  void check_unchanged() const;

  // Small files are identified by a checksum of their content, and large ones by their size, their
  // modification time and a checksum of samples.
  [[nodiscard]] std::vector<Fact> facts() const;

 private:
  struct InputFile {
    std::string name;
    std::string path;
    FileStamp status;
  };

  std::vector<Fact> options_;
  std::vector<InputFile> files_;
  std::optional<std::string> piped_input_;
};

// Every option that can change a job's output is part of its identity. The device, the MPI ranks and the
// paths are not. `queries` may be null.
JobIdentity identify_job(JobKind kind, const Corpus& corpus, const JobOptions& options,
                         const QueryInput* queries);
JobIdentity identify_job(const Corpus& corpus, const GatherOptions& options);
JobIdentity identify_job(const Corpus& corpus, const ClusterOptions& options);
JobIdentity identify_job(std::span<const std::string> parts, const MergeOptions& options);
// Adds the format of the output, unless that is null.
JobIdentity with_output(JobIdentity identity, const OutputOptions* output);

}  // namespace hrxdb
