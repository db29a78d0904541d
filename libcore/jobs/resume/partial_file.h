// One output of a job that keeps checkpoints.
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
  // Goes on from `saved` if that is not null, and throws unless the file starts with it.
  // The first `header_bytes` are not vouched for, as they are written again at the end.
  PartialFile(const std::string& path, OutputFile::Content content, std::uint64_t header_bytes,
              const CheckpointFile::Prefix* saved);

  [[nodiscard]] const std::shared_ptr<OutputFile>& file() const { return file_; }

  // Puts this much of the file on disk, under a name that outlasts the process. The bytes have been flushed,
  // and another thread may be adding to them.
  CheckpointFile::Prefix keep(std::uint64_t bytes);

  // Removes the file under that name, unless another run is writing it. Returns whether it is gone.
  bool remove();

 private:
  // Adds to the checksum what `source` has up to `end`, and writes that to `copy` too, if it is not null.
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
