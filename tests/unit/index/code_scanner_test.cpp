// The emulator plays the GPU that `auto` may turn to.
#include "index/binary/code_scanner.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <random>
#include <string>
#include <vector>

namespace hrxdb::index::binary {
namespace {

constexpr std::uint64_t kRows = 1000;
constexpr std::uint32_t kCodeBytes = 8;
constexpr std::size_t kLargeBatch = 500'000;  // A fraction of a second for one thread.

backend::Source random_codes() {
  const auto words = std::make_shared<std::vector<std::uint64_t>>(kRows);
  std::ranges::generate(*words, std::mt19937_64{});
  const RowBlock block{reinterpret_cast<const std::byte*>(words->data()), kRows, kCodeBytes, DType::kU8,
                       kCodeBytes};
  return {.segments = {block}, .rows = kRows, .dims = kCodeBytes, .owner = words};
}

CodeScanner scanner_for(std::uint64_t expected_queries, const std::string& gpu = "emulator32") {
  return {random_codes(), {.threads = 1, .expected_queries = expected_queries}, gpu};
}

std::string device_for(CodeScanner& scanner, std::size_t batch) {
  scanner.engine_for(batch);
  SearchStats stats;
  scanner.report(stats);
  return stats.device;
}

std::vector<Hit> search(backend::Engine& engine) {
  const std::vector<float> query{1, 2, 3, 4, 250, 251, 252, 253};
  std::vector<Hit> hits(20);
  std::uint64_t count = 0;
  engine.search({query.data(), 1, Metric::kHamming, hits.size()}, {hits, {&count, 1}});
  REQUIRE(count == hits.size());
  return hits;
}

TEST_CASE("a long job starts the GPU at once, and still leaves small batches to the CPU") {
  CodeScanner scanner = scanner_for(100 * kLargeBatch);
  CHECK(device_for(scanner, kLargeBatch) == "emulator32:0");
  CHECK(device_for(scanner, 1) == "cpu");
  CHECK(device_for(scanner, 2) == "cpu");
  CHECK(search(scanner.engine_for(kLargeBatch)) == search(scanner.engine_for(1)));
}

TEST_CASE("a job of unknown length starts it once that would have paid") {
  CodeScanner scanner = scanner_for(0);
  CHECK(device_for(scanner, kLargeBatch) == "cpu");
  for (int batch = 0; batch < 10; ++batch) scanner.engine_for(kLargeBatch);
  CHECK(device_for(scanner, kLargeBatch) == "emulator32:0");
}

TEST_CASE("single queries never start it") {
  CodeScanner scanner = scanner_for(0);
  for (std::size_t query = 0; query < 10 * kLargeBatch; ++query) scanner.engine_for(1);
  CHECK(device_for(scanner, kLargeBatch) == "cpu");
}

TEST_CASE("without a usable GPU the CPU goes on") {
  CodeScanner scanner = scanner_for(100 * kLargeBatch, "emulator32:99");
  CHECK(device_for(scanner, kLargeBatch) == "cpu");
}

TEST_CASE("a named device takes every batch") {
  CodeScanner scanner{random_codes(), {.device = "cpu", .expected_queries = UINT32_MAX}, "emulator32"};
  CHECK(device_for(scanner, 100 * kLargeBatch) == "cpu");
}

}  // namespace
}  // namespace hrxdb::index::binary
