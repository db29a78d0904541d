// One unfinished output file of a job with checkpoints. It tracks the checksum of the part that has been
// saved.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "base/checksum.h"
#include "io/output_file.h"
#include "jobs/resume/checkpoint_file.h"

namespace hrxdb {

// A running job holds a lock on its partial files, so that no other run can take them for leftovers.
class PartialFile {
 public:
  // If `saved` is not null, resumes the earlier file, and throws unless its start matches `saved`. The first
  // `header_bytes` are not checksummed, as they are rewritten at the end.
  PartialFile(const std::string& path, OutputFile::Content content, std::uint64_t header_bytes,
              const CheckpointFile::Prefix* saved);

  [[nodiscard]] const std::shared_ptr<OutputFile>& file() const { return file_; }

  // Syncs the first `bytes` to disk, under a name that outlasts the process. They must have been flushed;
  // another thread may be appending more.
  CheckpointFile::Prefix keep(std::uint64_t bytes);

  // Removes the named partial file, unless another run is writing it. Returns whether it is gone.
  bool remove();

 private:
  // Adds the bytes of `source` up to `end` to the checksum, and also writes them to `copy` if that is not
  // null.
  void read_up_to(int source, std::uint64_t end, OutputFile* copy = nullptr);

  std::string path_;
  std::string partial_path_;
  std::uint64_t header_bytes_;
  std::shared_ptr<OutputFile> file_;
  bool is_named_ = false;
  Checksum checksum_;
  std::uint64_t read_bytes_ = 0;
};

}  // namespace hrxdb
