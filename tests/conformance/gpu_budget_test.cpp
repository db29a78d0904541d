// One budget for a GPU: what is kept and evicted, and how searchers fare when it runs short.
#include "conformance/gpu_fixture.h"

namespace conformance {
namespace {

constexpr hrxdb::Sketch kNoSketch = hrxdb::Sketch::kNone;

TEST_CASE("one budget covers every corpus, and evicts only those not in use") {
  const Matrix rows = random_rows(1024, 64, 10);
  for_each_gpu([&](const Gpu& gpu) {
    std::vector<std::weak_ptr<const void>> owners;
    // Once it has been loaded, only the GPU keeps a corpus and its owner.
    const auto load = [&] {
      const auto values = std::make_shared<std::string>(fixture::encode(rows.values, DType::kF16));
      owners.emplace_back(values);
      return GpuCorpus::load(gpu, Corpus::from_memory(values->data(), DType::kF16, 1024, 64, values));
    };
    const auto kept = [&] {
      std::string flags;
      for (const auto& owner : owners) flags += owner.expired() ? '-' : 'x';
      return flags;
    };
    const std::uint64_t others = gpu.used_bytes();
    const std::uint64_t each = std::uint64_t{1024} * (128 + 8);
    load();
    CHECK(kept() == "-");

    const std::uint64_t budget = others + each * 7 / 2;
    Gpu{gpu.name()}.set_budget(budget);
    std::vector held{load()};
    load();
    load();
    CHECK(kept() == "-xxx");
    load();
    CHECK(kept() == "-x-xx");
    held.push_back(load());
    held.push_back(load());
    CHECK(kept() == "-x---xx");
    CHECK(mentions(message_of(ErrorKind::kDevice, load), "budget"));
    CHECK(gpu.used_bytes() <= budget);

    held.erase(held.begin() + 1, held.end());
    gpu.set_budget(others + each * 5 / 2);
    CHECK(kept() == "-x----x-");
    gpu.set_budget(0);
    CHECK(kept() == "-x------");
    held.clear();
    CHECK(gpu.used_bytes() == others);
  });
}

TEST_CASE("a corpus that was loaded both as bits and as numbers is evicted too") {
  const Corpus corpus = corpus_of(random_rows(200, 16, 13, DType::kU8), {{DType::kU8}});
  for_each_gpu([&](const Gpu& gpu) {
    const std::uint64_t others = gpu.used_bytes();
    gpu.set_budget(others + (1 << 20));
    GpuCorpus::load_bits(gpu, corpus);
    GpuCorpus::load(gpu, corpus);
    CHECK(gpu.used_bytes() > others);
    gpu.set_budget(others + 1);
    CHECK(gpu.used_bytes() == others);
    gpu.set_budget(0);
  });
}

TEST_CASE("a kept corpus is not uploaded again, and a Searcher streams within the budget") {
  const Matrix rows = random_rows(6000, 64, 11);
  const Matrix query = random_rows(1, 64, 12);
  const Hits expected =
      oracle::best(Metric::kCosine, oracle::scores(Metric::kCosine, query.values, rows), 10);
  for_each_gpu([&](const Gpu& gpu) {
    const Corpus corpus = corpus_of(rows);
    gpu.set_budget(gpu.used_bytes() + (1 << 20));
    static_cast<void>(GpuCorpus::load(gpu, corpus));
    {
      const Undisturbed undisturbed{gpu};
      static_cast<void>(GpuCorpus::load(gpu, corpus));
    }
    const std::vector twice{corpus, corpus};
    Searcher searcher{Corpus::concatenate(twice), {.device = gpu.name(), .sketch = kNoSketch}};
    CHECK(difference(search(searcher, query.values, {.rows = {0, 6000}})[0], expected) == "");
    gpu.set_budget(0);
  });
}

TEST_CASE("eviction makes room while a Searcher streams") {
  for_each_gpu([&](const Gpu& gpu) {
    const std::uint64_t others = gpu.used_bytes();
    gpu.set_budget(others + (4 << 20));
    Searcher streaming{corpus_of(random_rows(8000, 64, 14)),
                       {.device = gpu.name(), .memory_bytes = 950'000, .sketch = kNoSketch}};
    search(streaming, random_rows(1, 64, 15).values, {});
    for (std::size_t i = 0; i < 5; ++i) {
      CHECK_NOTHROW(GpuCorpus::load(gpu, corpus_of(constant(8192 + 128 * i, 64, 1))));
    }
    gpu.set_budget(others + (1 << 20));
    CHECK(gpu.used_bytes() <= others + (1 << 20));
    gpu.set_budget(0);
  });
}

TEST_CASE("a call that runs out of memory leaves no results, and a smaller one may follow") {
  const Matrix rows = random_rows(1000, 16, 16);
  const Matrix queries = random_rows(2, 16, 17);
  for_each_gpu([&](const Gpu& gpu) {
    GpuSearcher searcher{GpuCorpus::load(gpu, corpus_of(rows)), {.sketch = kNoSketch}};
    const MatrixOnGpu many{gpu, constant(500, 16, 1)};
    GpuResults results{gpu, 500, 1000};
    gpu.set_budget(gpu.used_bytes() + (2 << 20));

    CHECK(mentions(message_of(ErrorKind::kDevice, [&] { searcher.reserve(500, 1000); }), "budget"));
    CHECK_NOTHROW(searcher.reserve(2, 10));
    const auto too_deep = [&] { searcher.search(many.matrix, {.k = 1000}, results, nullptr); };
    CHECK(mentions(message_of(ErrorKind::kDevice, too_deep), "budget"));
    CHECK(results.hits().queries == 0);
    check_gpu_search(searcher, queries, rows, {});
    gpu.set_budget(0);
  });
}

TEST_CASE("a workspace makes do with what is left since its searcher was made") {
  const Matrix rows = random_rows(2000, 16, 18);
  const Matrix queries = random_rows(40, 16, 19);
  for_each_gpu([&](const Gpu& gpu) {
    GpuSearcher searcher{GpuCorpus::load(gpu, corpus_of(rows)), {.sketch = kNoSketch}};
    gpu.set_budget(gpu.used_bytes() + 1'500'000);
    CHECK_NOTHROW(searcher.reserve(queries.rows(), 10));
    check_gpu_search(searcher, queries, rows, {});
    gpu.set_budget(0);
  });
}

TEST_CASE("what is reserved in a tight workspace serves a smaller k") {
  const Matrix rows = random_rows(20'000, 16, 20);
  const Matrix queries = random_rows(8, 16, 21);
  for_each_gpu([&](const Gpu& gpu) {
    GpuSearcher searcher{GpuCorpus::load(gpu, corpus_of(rows)),
                         {.sketch = kNoSketch, .workspace_bytes = 2'500'000}};
    const MatrixOnGpu sent{gpu, queries};
    GpuResults results{gpu, 8, 10};
    searcher.reserve(8, 4000);
    {
      const Undisturbed undisturbed{gpu};
      searcher.search(sent.matrix, {}, results, nullptr);
    }
    check_hits(gpu, results, queries, rows, {});
  });
}

}  // namespace
}  // namespace conformance
