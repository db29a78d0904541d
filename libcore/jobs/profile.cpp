// Reads and writes profiles, and picks the entry that fits a job.
#include "jobs/profile.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <utility>

#include "base/bytes.h"
#include "base/errors.h"
#include "base/names.h"
#include "base/printing.h"
#include "base/text.h"
#include "formats/text/json_tree.h"
#include "hrxdb/devices.h"
#include "io/input.h"
#include "io/output_file.h"
#include "search/placement.h"
#include "search/searcher_impl.h"

namespace hrxdb::jobs {
namespace {

constexpr unsigned kFormat = 1;

// An entry fits a job whose figures are within these factors of its own.
constexpr double kRowsFactor = 10;
constexpr double kBatchFactor = 2;
constexpr double kHitsFactor = 4;

// 0 for equal counts, and 1 if one is `factor` times the other.
double distance(std::uint64_t a, std::uint64_t b, double factor) {
  return std::log(static_cast<double>(std::max(a, b)) / static_cast<double>(std::min(a, b))) /
         std::log(factor);
}

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

void warn_ignored(const WarningHandler& handler, const std::string& path, std::string_view reason) {
  warn(handler, fmt::format("{}: profile ignored: {}; hrxdb-sweep `save` renews it", path, reason));
}

// These throw a data error that says what is wrong with the file.

std::uint64_t count_at(const JsonNode& object, const char* key) {
  const JsonNode* node = object.find(key);
  if (node != nullptr && node->kind == JsonKind::kNumber && parse_count(node->text) > 0)
    return *parse_count(node->text);
  throw data_error(fmt::format("\"{}\" should be a whole number from 1 up", key));
}

std::string text_at(const JsonNode& object, const char* key) {
  const JsonNode* node = object.find(key);
  if (node != nullptr && node->kind == JsonKind::kString) return std::string{node->text};
  throw data_error(fmt::format("\"{}\" should be a string", key));
}

ProfileEntry parse_entry(const JsonNode& entry) {
  const std::uint64_t dims = count_at(entry, "dims");
  const auto dtype = parse_dtype(text_at(entry, "dtype"));
  const auto sketch = parse_sketch(text_at(entry, "sketch"));
  if (dims > kMaxDims || !dtype || !sketch) throw data_error("an entry has impossible dims, dtype or sketch");
  return {{count_at(entry, "rows"), static_cast<std::uint32_t>(dims), *dtype, count_at(entry, "batch"),
           count_at(entry, "k"), *sketch},
          text_at(entry, "schedule")};
}

std::vector<ProfileEntry> read_entries(const std::string& path, const std::string& device) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(path, error) || ::access(path.c_str(), R_OK) != 0)
    throw data_error("it is not a readable file");
  const std::string text =
      std::string{as_chars(MappedFile{path}.bytes())} + std::string(Input::kPaddingBytes, ' ');
  JsonTree tree;
  tree.parse(trim({text.data(), text.size() - Input::kPaddingBytes}));
  if (!tree.problem().empty() || tree.root().kind != JsonKind::kObject)
    throw data_error("it is not a JSON object");
  const JsonNode& json = tree.root();
  if (const std::uint64_t format = count_at(json, "format"); format != kFormat) {
    throw data_error(fmt::format("it has format {}, but this hrxdb reads {}", format, kFormat));
  }
  for (const auto& [key, actual] : {std::pair{"version", version()}, std::pair{"chip", chip_of(device)}}) {
    const std::string stored = text_at(json, key);
    if (stored == actual) continue;
    throw data_error(fmt::format("it is for {} {}, but this is {}", key, excerpt(stored), excerpt(actual)));
  }
  const JsonNode* list = json.find("entries");
  if (list == nullptr || !list->is_array() || list->value_count > 0)
    throw data_error("\"entries\" should be a list");
  std::vector<ProfileEntry> entries;
  for (const JsonNode& entry : *list) entries.push_back(parse_entry(entry));
  return entries;
}

// Drops the choice of scan from a schedule. The best scan for one query is far slower for many, so a job
// whose batch size varies lets the engine choose.
std::string without_scan(std::string_view schedule) {
  std::vector<std::string_view> items = split(schedule, ',');
  std::erase_if(items, [](std::string_view item) { return item.starts_with("scan="); });
  return fmt::to_string(fmt::join(items, ","));
}

// Returns the entry that is nearest to the shape, or null if none is near enough.
const ProfileEntry* fitting_entry(std::span<const ProfileEntry> entries, const SearchShape& shape) {
  const ProfileEntry* nearest = nullptr;
  double least = INFINITY;
  for (const ProfileEntry& entry : entries) {
    const SearchShape& tuned = entry.shape;
    if (tuned.dims != shape.dims || tuned.dtype != shape.dtype || tuned.sketch != shape.sketch) continue;
    const double rows = distance(tuned.rows, shape.rows, kRowsFactor);
    const double batch = distance(tuned.batch, shape.batch, kBatchFactor);
    const double k = distance(tuned.k, shape.k, kHitsFactor);
    if (std::max({rows, batch, k}) > 1 || rows + batch + k >= least) continue;
    least = rows + batch + k;
    nearest = &entry;
  }
  return nearest;
}

std::string json_string(std::string_view text) {
  std::string json;
  append_json_string(json, text);
  return json;
}

}  // namespace

SearchShape shape_of(const Searcher& searcher, Sketch sketch, std::uint64_t batch, std::uint64_t k) {
  const Corpus& corpus = searcher.corpus();
  return {.rows = corpus.rows(),
          .dims = corpus.dims(),
          .dtype = corpus.dtype(),
          .batch = std::clamp<std::uint64_t>(batch, 1, searcher.preferred_batch(k)),
          .k = std::min(k, corpus.rows()),
          .sketch = sketch};
}

std::optional<std::filesystem::path> profile_folder() {
  const std::string named = variable("HRXDB_PROFILES");
  if (named == "none") return std::nullopt;
  if (!named.empty()) return std::filesystem::path{named};
  // By the XDG rules, a relative path counts as none.
  if (const std::filesystem::path config = variable("XDG_CONFIG_HOME"); config.is_absolute()) {
    return config / "hrxdb";
  }
  if (const std::filesystem::path home = variable("HOME"); !home.empty()) return home / ".config/hrxdb";
  return std::nullopt;
}

Profile::Profile(const std::filesystem::path& folder, std::string device, const WarningHandler& handler)
    : device_{std::move(device)} {
  std::string name = fmt::format("profile-{}.json", device_);
  std::ranges::replace(name, ':', '-');
  path_ = folder / name;
  if (std::error_code error; !std::filesystem::exists(path_, error)) return;
  try {
    entries_ = read_entries(path_, device_);
  } catch (const Error& error) {
    warn_ignored(handler, path_, error.what());
  }
}

void Profile::put(ProfileEntry entry) {
  std::erase_if(entries_, [&](const ProfileEntry& old) { return old.shape == entry.shape; });
  entries_.push_back(std::move(entry));
}

void Profile::save() const {
  std::vector<std::string> entries;
  entries.reserve(entries_.size());
  for (const auto& [shape, schedule] : entries_) {
    entries.push_back(fmt::format(R"(    {{
      "rows": {},
      "dims": {},
      "dtype": "{}",
      "batch": {},
      "k": {},
      "sketch": "{}",
      "schedule": {}
    }})",
                                  shape.rows, shape.dims, name_of(shape.dtype), shape.batch, shape.k,
                                  name_of(shape.sketch), json_string(schedule)));
  }
  OutputFile file{path_, OutputFile::Content::kText};
  file.write(fmt::format(
      "{{\n  \"format\": {},\n  \"version\": \"{}\",\n  \"chip\": {},\n  \"entries\": [\n{}\n  ]\n}}\n",
      kFormat, version(), json_string(chip_of(device_)), fmt::join(entries, ",\n")));
  file.commit();
}

void apply_profile(Searcher& searcher, DeviceOptions options, std::optional<std::uint64_t> batch,
                   std::uint64_t k) {
  const auto folder = profile_folder();
  if (!folder || !options.schedule.empty() || searcher.corpus().rows() == 0) return;
  options.device = searcher.impl().stats.device;
  const Profile profile{*folder, options.device, options.warn};
  const ProfileEntry* entry =
      fitting_entry(profile.entries(), shape_of(searcher, options.sketch, batch.value_or(1), k));
  // A streaming engine has no schedules to tune, and making a second one would exceed the budget.
  if (entry == nullptr || searcher.impl().engine->benchmarks().schedules(entry->shape.batch).empty()) return;

  options.schedule = batch ? entry->schedule : without_scan(entry->schedule);
  try {
    if (!options.schedule.empty()) {
      Searcher tuned{searcher.corpus(), searcher.impl().rows, options};
      tuned.impl().stats.seconds["start"] += searcher.impl().stats.seconds["start"];
      searcher = std::move(tuned);
    }
    searcher.impl().stats.schedule = options.schedule;
    searcher.impl().stats.profile = profile.path();
  } catch (const Error& refusal) {
    warn_ignored(options.warn, profile.path(), refusal.what());
  }
}

}  // namespace hrxdb::jobs
