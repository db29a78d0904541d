// Damage, at every byte, to what a long job keeps beside its output, and to a device's profile.
#include <fmt/core.h>

#include "damage/victim.h"
#include "jobs/profile.h"
#include "jobs/resume/checkpoint.h"
#include "jobs/resume/journal_folder.h"
#include "support/fixture.h"
#include "support/folder.h"

namespace damage {
namespace {

using namespace hrxdb;

void damage_in_every_way(const std::string& path, const std::function<void()>& test) {
  Victim victim{path};
  victim.cut(offsets_in(0, victim.size()), test);
  for (unsigned mask = 1; mask < 256; mask *= 2) victim.change(offsets_in(0, victim.size()), mask, test);
}

// It has written two answers, saved them, and is in the middle of a pass.
struct StoppedJob {
  static constexpr std::uint64_t kPass = 77;

  StoppedJob() {
    identity.add_option("`k`", "3");
    Checkpoint checkpoint{identity, CheckpointOptions{}, &options};
    checkpoint.open(output, OutputFile::Content::kText)->write("first answer\nsecond answer\n");
    checkpoint.mark({.done = 2, .state = {5, 6}});
    REQUIRE(checkpoint.save() == 2);
    checkpoint.journal()->put(kPass, {8, 9});
  }

  // Returns what the journal has of the pass.
  [[nodiscard]] JournalFolder::Entry resume() const {
    Checkpoint checkpoint{identity, CheckpointOptions{.resume = true}, &options};
    checkpoint.open(output, OutputFile::Content::kText);
    REQUIRE(checkpoint.start().done == 2);
    return checkpoint.journal()->find(kPass);
  }
  [[nodiscard]] std::string refusal() const {
    return refusal_of([&] { std::ignore = resume(); }).value_or("");
  }

  fixture::Folder folder;
  std::string output = folder.path("out.jsonl");
  OutputOptions options{.path = output};
  JobIdentity identity;
};

TEST_CASE_FIXTURE(StoppedJob, "a damaged checkpoint or partial output is refused") {
  for (const std::string& path : {Checkpoint::path_for(output), Checkpoint::partial_path(output)}) {
    damage_in_every_way(path, [&] { REQUIRE(refusal().starts_with(path + ": cannot resume")); });
  }
  CHECK(refusal() == "");
}

TEST_CASE_FIXTURE(StoppedJob, "a damaged pass is done again") {
  damage_in_every_way(fmt::format("{}.hrxdb-passes/{:016x}", output, kPass),
                      [&] { REQUIRE(resume().empty()); });
  CHECK(resume() == JournalFolder::Entry{8, 9});
}

TEST_CASE_FIXTURE(StoppedJob, "a checkpoint from a newer version is refused by name") {
  Victim{Checkpoint::path_for(output)}.change({std::string_view{"hrxdb checkpoint "}.size()}, '1' ^ '9', [&] {
    CHECK(refusal().ends_with("it needs a newer hrxdb, for checkpoint version 9 (the newest known is 1)"));
  });
}

TEST_CASE("a damaged profile changes no hit") {
  const fixture::Folder folder;
  ::setenv("HRXDB_PROFILES", folder.path().c_str(), 1);
  const Corpus corpus = fixture::corpus_of(fixture::random_rows(50, 8, 1));
  const DeviceOptions device{.device = "cpu", .threads = 1};
  std::string schedule;
  const auto search = [&] {
    Searcher searcher{corpus, device};
    jobs::apply_profile(searcher, device, 1, 3);
    schedule = searcher.stats().schedule;
    Results results;
    searcher.search(std::vector<float>(corpus.dims(), 1), {.k = 3}, results);
    std::vector<std::pair<std::uint64_t, float>> hits;
    for (const Hit& hit : results.hits(0)) hits.emplace_back(hit.row, hit.score);
    return hits;
  };
  const auto expected = search();

  jobs::Profile profile{folder.path(), "cpu", {}};
  profile.put({jobs::shape_of(Searcher{corpus, device}, device.sketch, 1, 3), "scan=rows,tile_rows=10"});
  profile.save();
  damage_in_every_way(profile.path(), [&] { REQUIRE(search() == expected); });
  CHECK(search() == expected);
  CHECK(schedule == "scan=rows,tile_rows=10");
}

}  // namespace
}  // namespace damage
