// Profiles: the schedules that hrxdb-sweep found fastest on a device, for the other tools to use.
// hrxdb-sweep(1) describes the files.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "hrxdb/searcher.h"

namespace hrxdb::jobs {

// What a schedule's speed depends on.
struct SearchShape {
  std::uint64_t rows = 0;
  std::uint32_t dims = 0;
  DType dtype = DType::kF16;
  std::uint64_t batch = 0;
  std::uint64_t k = 0;
  Sketch sketch = Sketch::kAuto;

  bool operator==(const SearchShape&) const = default;
};

// The shape of a search. k is capped at the number of rows, and `batch` at the searcher's preferred batch.
SearchShape shape_of(const Searcher& searcher, Sketch sketch, std::uint64_t batch, std::uint64_t k);

struct ProfileEntry {
  SearchShape shape;
  std::string schedule;
};

// The folder of the profiles. Empty if they are switched off, or if the user has no home folder.
std::optional<std::filesystem::path> profile_folder();

class Profile {
 public:
  // Reads the device's file, if there is one. A stale or broken one counts as empty, with a warning.
  Profile(const std::filesystem::path& folder, std::string device, const WarningHandler& handler);

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::span<const ProfileEntry> entries() const { return entries_; }

  // Replaces any entry of the same shape.
  void put(ProfileEntry entry);
  // The folder must exist.
  void save() const;

 private:
  std::string device_;
  std::string path_;
  std::vector<ProfileEntry> entries_;
};

// If the options name no schedule, looks in the device's profile for one that suits this search. If there is
// one, it remakes the searcher with it and records it in the statistics. The searcher must be unused and made
// with these options. `batch` is empty if queries are answered as they arrive.
void apply_profile(Searcher& searcher, DeviceOptions options, std::optional<std::uint64_t> batch,
                   std::uint64_t k);

}  // namespace hrxdb::jobs
