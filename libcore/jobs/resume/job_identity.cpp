// Lists the facts that identify a job, and takes the checksums of its input files.
#include "jobs/resume/job_identity.h"

#include <fmt/core.h>
#include <unistd.h>

#include "base/checksum.h"
#include "base/errors.h"
#include "base/mapped_file.h"
#include "base/printing.h"
#include "io/input.h"

namespace hrxdb {
namespace {

// Files are checksummed whole up to this total. That ignores their modification time, which matters because a
// script may rewrite a list of queries or ids for each attempt.
constexpr std::uint64_t kWholeBytes = 64 << 20;
constexpr std::uint64_t kSamples = 4;
constexpr std::uint64_t kSampleBytes = 4096;

std::uint64_t checksum_of(const std::string& path, bool whole) {
  const MappedFile file{path};
  const std::span bytes = file.bytes();
  Checksum checksum;
  if (whole || bytes.size() < kSampleBytes) return checksum.add(bytes.data(), bytes.size()).value();
  for (std::uint64_t i = 0; i < kSamples; ++i) {
    checksum.add(&bytes[(bytes.size() - kSampleBytes) * i / (kSamples - 1)], kSampleBytes);
  }
  return checksum.value();
}

std::string on_one_line(std::string_view text) {
  std::string line;
  append_tsv_cell(line, text);
  return line;
}

}  // namespace

void JobIdentity::add_option(const std::string& name, const std::string& value) {
  options_.push_back({name, on_one_line(value)});
}

void JobIdentity::add_files(const std::string& role, std::span<const StampedFile> files) {
  for (std::size_t i = 0; const auto& [path, stamp] : files) {
    if (stamp) {
      files_.push_back({++i == 1 ? role : fmt::format("{} {}", role, i), path, *stamp});
    } else if (path != "-" && ::access(path.c_str(), F_OK) != 0) {
      throw io_error(path, "open");
    } else {
      piped_input_ = role;
    }
  }
}

void JobIdentity::check_unchanged() const {
  for (const InputFile& file : files_) file.status.expect_unchanged(file.path, FileStamp::Renames::kRefused);
}

std::vector<JobIdentity::Fact> JobIdentity::facts() const {
  std::vector<Fact> facts = options_;
  std::uint64_t budget = kWholeBytes;
  for (const auto& [name, path, status] : files_) {
    const bool whole = status.bytes <= budget;
    if (whole) budget -= status.bytes;
    // A suffix can choose the format.
    std::string value = fmt::format("*{}, {} bytes, checksum {:016x}", on_one_line(Input::suffix_of(path)),
                                    status.bytes, checksum_of(path, whole));
    if (!whole) value += fmt::format(", modified {}.{:09}", status.seconds, status.nanoseconds);
    facts.push_back({name, std::move(value), path});
  }
  return facts;
}

}  // namespace hrxdb
