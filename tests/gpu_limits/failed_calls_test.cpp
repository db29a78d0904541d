// Fails each call of the runtime in turn. Whichever it is, the outcome must be the right bytes or an error.
#include <cstdlib>
#include <functional>

#include "gpu_limits/emulated.h"
#include "support/fixture.h"

namespace gpu_limits {
namespace {

using hrxdb::self_test::JobOutput;
using hrxdb::self_test::reference_options;

// Each run emulates up to the whole job, so the time goes by its calls times its threads. Of a job that would
// take more than a moment, CI fails only a sample of the calls. HRXDB_TEST_CALLS=all takes every one.
std::uint64_t stride_for(std::uint64_t calls, std::uint64_t threads) {
  constexpr std::uint64_t kAffordable = 4'000'000;
  const char* wanted = std::getenv("HRXDB_TEST_CALLS");
  return wanted != nullptr && std::string_view{wanted} == "all" ? 1 : calls * threads / kAffordable + 1;
}

// Runs `work` once for each call that it makes, with that call failing. Returns how many runs ended in an
// error.
unsigned fail_each_call(const Emulated& gpu, const std::function<std::string()>& work,
                        const std::string& expected) {
  work();  // This gets the scans checked, after which each run makes the same calls.
  gpu->calls = 0;
  gpu->launched_threads = 0;
  const bool is_right_unharmed = work() == expected;
  REQUIRE(is_right_unharmed);
  const std::uint64_t calls = gpu->calls;
  const std::uint64_t stride = stride_for(calls, gpu->launched_threads);
  MESSAGE(calls, " calls, failed at intervals of ", stride);

  unsigned errors = 0;
  for (std::uint64_t call = 1 + gpu->rocm_version % stride; call <= calls; call += stride) {
    CAPTURE(call);
    gpu->calls = 0;
    gpu->failing_call = call;
    try {
      const bool is_right = work() == expected;
      CHECK(is_right);
    } catch (const hrxdb::Error& error) {
      CHECK_MESSAGE(error.kind() == hrxdb::ErrorKind::kDevice, std::string{error.what()});
      ++errors;
    }
  }
  gpu->failing_call = 0;
  return errors;
}

void check_every_job(const Emulated& gpu) {
  const TestData sample{{40, 8, {1, 5}}};
  for (const Case& one : every_job()) {
    INFO(std::string{one.job->name}, " ", one.options.schedule);
    const std::string expected = one.job->run(sample, reference_options()).bytes;
    REQUIRE(!expected.empty());
    CHECK(fail_each_call(gpu, [&] { return one.job->run(sample, one.options).bytes; }, expected) > 0);
  }
}

TEST_CASE("each call of each job fails, where the next call erases the error, as before ROCm 7") {
  const Emulated gpu;
  gpu->rocm_version = 6;
  check_every_job(gpu);
}

TEST_CASE("each call of each job fails, where the error stays, as in ROCm 7 and CUDA") {
  const Emulated gpu;
  gpu->rocm_version = 7;
  check_every_job(gpu);
}

// A search answers that by trying again in less memory, so it must not have kept anything half made.
TEST_CASE("each call of a search or a vote fails for want of memory") {
  const Emulated gpu;
  gpu->rocm_version = 6;
  gpu->fails_for_memory = true;
  const TestData sample{{40, 8, {1, 5}}};
  for (const Case& one : every_job()) {
    if (one.job->name != "search" && one.job->name != "vote") continue;
    INFO(std::string{one.job->name}, " ", one.options.schedule);
    fail_each_call(
        gpu, [&] { return one.job->run(sample, one.options).bytes; },
        one.job->run(sample, reference_options()).bytes);
  }
}

TEST_CASE("a searcher that has failed gives the right answers afterwards") {
  const Emulated gpu;
  fixture::Matrix rows = fixture::random_rows(200, 8, 1);
  rows.set_row(3, std::vector<float>(8));
  const hrxdb::Corpus corpus = fixture::corpus_of(rows);
  const std::vector<float> query(8, 1);
  // The second set needs more room than the first, so sending it replaces the memory that holds the first.
  const hrxdb::RowSet sets[] = {hrxdb::RowSet::from_bitmap({0x5555}),
                                hrxdb::RowSet::from_bitmap({0xAAAA, 0xFF, 0xFF})};

  const auto search_thrice = [&](hrxdb::DeviceOptions options) {
    JobOutput answer;
    std::string warnings;  // They count the zero rows.
    options.warn = [&](const std::string& warning) { warnings += warning; };
    hrxdb::Searcher searcher{corpus, options};
    hrxdb::Results results;
    for (const unsigned set : {0, 1}) {
      try {
        searcher.search(query, {.k = 20, .excluded = sets[set]}, results);
      } catch (const hrxdb::Error& error) {
        CHECK(error.kind() == hrxdb::ErrorKind::kDevice);
      }
    }
    searcher.search(query, {.k = 20, .excluded = sets[0]}, results);
    answer.add_hits(results);
    return answer.bytes + warnings;
  };
  fail_each_call(gpu, [&] { return search_thrice(emulated()); }, search_thrice(reference_options()));
}

}  // namespace
}  // namespace gpu_limits
