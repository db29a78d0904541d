// GpuCorpus: its views and gather, adoption and sharing.
#include <atomic>
#include <cmath>
#include <future>
#include <optional>

#include "base/unit_length.h"
#include "conformance/gpu_fixture.h"
#include "support/folder.h"

namespace conformance {
namespace {

TEST_CASE("a segment shows the values and norms, and zeros to the end of its last tile") {
  const Matrix rows = random_rows(130, 11, 1);
  Matrix padded = constant(256, 11, 0);
  std::ranges::copy(rows.values, padded.values.begin());
  for_each_gpu([&](const Gpu& gpu) {
    for (const DType dtype : {DType::kF16, DType::kF32}) {
      const GpuCorpus corpus = GpuCorpus::load(gpu, corpus_of(rows, {{dtype}, 50}));
      REQUIRE(corpus.segments().size() == 1);
      const hrxdb::GpuSegment segment = corpus.segments()[0];
      REQUIRE(segment.readable_rows == 256);
      CHECK(segment.vectors.rows == 130);
      CHECK(segment.vectors.dtype == dtype);
      CHECK(fetch(gpu, static_cast<const char*>(segment.vectors.values),
                  256 * segment.vectors.stride_bytes) == MatrixOnGpu::spread(padded, dtype, 5, 0));
      const std::vector squares = fetch(gpu, segment.squared_norms, 256);
      for (std::size_t row = 0; row < 256; ++row) {
        CHECK(static_cast<float>(squares[row]) ==
              oracle::score(Metric::kInnerProduct, padded.row(row), padded.row(row)));
      }
    }
  });
}

TEST_CASE("rows are gathered into the caller's buffer") {
  Matrix rows = random_rows(40, 35, 2);
  rows.fill_row(3, 0);
  const std::vector<std::uint64_t> wanted{79, 3, hrxdb::kNoRow, 0, 40, 80, 0};
  for_each_gpu([&](const Gpu& gpu) {
    const GpuCorpus corpus =
        GpuCorpus::concatenate({adopted(gpu, rows), GpuCorpus::load(gpu, corpus_of(rows, {{DType::kF32}}))});
    const OnGpu sent{gpu, wanted};
    const OnGpu spaced{gpu, std::vector<float>(wanted.size() * 36, 5)};
    const OnGpu<float> unit{gpu, wanted.size() * 35};
    const OnGpu<char> halves{gpu, std::size_t{70}};
    corpus.gather({sent.data(), wanted.size(), spaced.data(), DType::kF32, 36 * sizeof(float)}, nullptr);
    corpus.gather({.rows = sent.data(), .count = wanted.size(), .values = unit.data(), .normalize = true},
                  nullptr);
    corpus.gather({sent.data(), 1, halves.data(), DType::kF16}, nullptr);

    const Matrix plain{36, spaced.all()};
    const Matrix scaled{35, unit.all()};
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      CHECK(plain.row(i)[35] == 5);
      if (wanted[i] >= 80) {
        CHECK(std::ranges::all_of(plain.row(i).first(35), [](float value) { return std::isnan(value); }));
        continue;
      }
      std::vector<float> expected{rows.row(wanted[i] % 40).begin(), rows.row(wanted[i] % 40).end()};
      CHECK(std::ranges::equal(plain.row(i).first(35), expected));
      hrxdb::scale_to_unit_length(expected);
      CHECK(std::ranges::equal(scaled.row(i), expected));
    }
    CHECK(std::ranges::equal(halves.all(), fixture::encode(rows.row(39), DType::kF16)));

    const Matrix bytes = random_rows(80, 70, 3, DType::kU8);
    GpuCorpus::load_bits(gpu, corpus_of(bytes, {{DType::kU8}}))
        .gather({sent.data(), 1, halves.data(), DType::kU8}, nullptr);
    CHECK(std::ranges::equal(halves.all(), fixture::encode(bytes.row(79), DType::kU8)));
  });
}

TEST_CASE("adopted rows are not copied, and their owner lasts as long as a searcher") {
  const Matrix rows = random_rows(1000, 60, 4);
  for_each_gpu([&](const Gpu& gpu) {
    std::optional<MatrixOnGpu> buffer{std::in_place, gpu, rows, DType::kF16, 12};
    const std::weak_ptr<void> owner = buffer->bytes.memory;
    const std::uint64_t before = gpu.used_bytes();
    std::optional corpus = GpuCorpus::adopt(gpu, buffer->matrix, nullptr, buffer->bytes.memory);
    CHECK(corpus->segments()[0].vectors.values == buffer->matrix.values);
    CHECK(corpus->segments()[0].readable_rows == 1000);
    CHECK(gpu.used_bytes() - before < buffer->bytes.size / 4);

    std::optional<GpuSearcher> searcher{*corpus};
    corpus.reset();
    buffer.reset();
    check_gpu_search(*searcher, random_rows(1, 60, 5), rows, {});
    CHECK(!owner.expired());
    searcher.reset();
    CHECK(owner.expired());
  });
}

TEST_CASE("FP32 rows are adopted with the values that FP16 cannot hold") {
  Matrix rows = random_rows(1001, 60, 4);
  for (float& value : rows.values) value *= 123456.7F;
  for_each_gpu([&](const Gpu& gpu) {
    const MatrixOnGpu buffer{gpu, rows, DType::kF32, 4};
    const GpuCorpus corpus = GpuCorpus::adopt(gpu, buffer.matrix, nullptr);
    CHECK(corpus.segments()[0].vectors.values == buffer.matrix.values);
    GpuSearcher searcher{corpus};
    for (const std::size_t queries : {1, 40})
      check_gpu_search(searcher, random_rows(queries, 60, 5), rows, {});
  });
}

TEST_CASE("rows that cannot be adopted or loaded are refused") {
  Matrix rows = random_rows(200, 6, 6);
  rows.row(150)[5] = INFINITY;
  for_each_gpu([&](const Gpu& gpu) {
    const auto refusal = [&](ErrorKind kind, const GpuMatrix& vectors) {
      return message_of(kind, [&] { GpuCorpus::adopt(gpu, vectors, nullptr); });
    };
    const MatrixOnGpu bad{gpu, rows, DType::kF16, 2};
    CHECK(mentions(refusal(ErrorKind::kData, bad.matrix), "row 150 holds NaN or infinity"));
    CHECK(mentions(refusal(ErrorKind::kData, MatrixOnGpu{gpu, rows, DType::kF16, 2, 1}.matrix),
                   "row 0 has more than zeros"));
    CHECK(mentions(refusal(ErrorKind::kUsage, MatrixOnGpu{gpu, rows, DType::kF16}.matrix), "12 bytes apart"));
    CHECK(mentions(refusal(ErrorKind::kUsage, MatrixOnGpu{gpu, rows, DType::kBF16, 2}.matrix), "bf16"));
    CHECK(mentions(refusal(ErrorKind::kData, MatrixOnGpu{gpu, rows, DType::kF32, 2, 1}.matrix),
                   "row 0 has more than zeros"));
    CHECK(mentions(refusal(ErrorKind::kUsage, {bad.bytes.data() + 2, DType::kF16, 1, 8}), "multiple of 16"));
    CHECK(mentions(refusal(ErrorKind::kUsage, {rows.values.data(), DType::kF16, 1, 8}),
                   "not all in the memory"));
    CHECK(mentions(refusal(ErrorKind::kUsage, {bad.bytes.data(), DType::kF16, INT32_MAX, 65536}),
                   "not all in the memory"));

    CHECK(mentions(message_of(ErrorKind::kData, [&] { GpuCorpus::load(gpu, corpus_of(rows)); }), "row 150"));
    CHECK(mentions(message_of(ErrorKind::kUsage, [&] { GpuCorpus::load_bits(gpu, corpus_of(rows)); }),
                   "packed bits"));
    const std::vector unlike{adopted(gpu, constant(1, 8, 1)), adopted(gpu, constant(1, 9, 1))};
    CHECK(mentions(message_of(ErrorKind::kData, [&] { GpuCorpus::concatenate(unlike); }), "9 dimensions"));
  });
}

TEST_CASE("loading warns of the rows that it skips") {
  Matrix rows = random_rows(5, 4, 1);
  rows.row(3)[1] = NAN;
  fixture::Folder folder;
  const std::string path = folder.write("rows.f32", fixture::encode(rows.values, DType::kF32));
  for_each_gpu([&](const Gpu& gpu) {
    std::string warnings;
    const auto warn = [&](std::string_view text) { warnings += text; };
    GpuCorpus::load(gpu, Corpus::open({path}, {.dims = 4, .skip_bad = true, .warn = warn}));
    CHECK(warnings == "skipped 1 row with bad values; the first is " + path + ": row 3");
  });
}

TEST_CASE("threads share one copy on the GPU, and a snapshot outlives its replacement") {
  const Matrix rows = random_rows(500, 24, 7);
  const Matrix newer = random_rows(300, 24, 8);
  const Matrix queries = random_rows(3, 24, 9);
  for_each_gpu([&](const Gpu& gpu) {
    Corpus corpus = corpus_of(rows);
    const Searcher on_host{corpus, {.device = gpu.name()}};
    const std::uint64_t before = gpu.used_bytes();
    GpuCorpus current = GpuCorpus::load(gpu, corpus);
    CHECK(gpu.used_bytes() - before < 1000);

    std::vector<std::future<const void*>> threads(3);
    for (auto& thread : threads) {
      thread = std::async(std::launch::async, [&, snapshot = corpus] {
        GpuSearcher searcher{GpuCorpus::load(gpu, snapshot), {.sketch = hrxdb::Sketch::k8Bits}};
        for (const Metric metric : kMainMetrics) check_gpu_search(searcher, queries, rows, {metric});
        return searcher.corpus().segments()[0].vectors.values;
      });
    }
    const void* shared = current.segments()[0].vectors.values;
    GpuSearcher old{current};
    corpus = corpus_of(newer);
    current = GpuCorpus::load(gpu, corpus);
    for (auto& thread : threads) CHECK(thread.get() == shared);
    check_gpu_search(old, queries, rows, {});
    GpuSearcher fresh{current};
    check_gpu_search(fresh, queries, newer, {});
  });
}

// Repeats call(results) on two threads until one of them is refused, and returns the message.
template <typename Call>
std::string refusal_of_overlap(const Gpu& gpu, const Call& call) {
  constexpr int kMostCalls = 100'000;
  std::atomic<bool> done = false;
  const auto repeat = [&] {
    GpuResults results{gpu};
    std::string message;
    for (int calls = 0; !done && message.empty() && calls < kMostCalls; ++calls) {
      try {
        call(results);
      } catch (const hrxdb::Error& error) {
        message = error.what();
      }
    }
    done = true;
    return message;
  };
  std::future other = std::async(std::launch::async, repeat);
  const std::string message = repeat();
  return message + other.get();
}

TEST_CASE("threads that share a searcher or the primitives are refused, and do no harm") {
  const Matrix rows = random_rows(500, 24, 7);
  const Matrix queries = random_rows(3, 24, 9);
  for_each_gpu([&](const Gpu& gpu) {
    const MatrixOnGpu sent{gpu, queries};
    GpuSearcher searcher{GpuCorpus::load(gpu, corpus_of(rows))};
    const auto search = [&](GpuResults& results) { searcher.search(sent.matrix, {}, results, nullptr); };
    CHECK(mentions(refusal_of_overlap(gpu, search), "in the middle of another call"));
    check_gpu_search(searcher, queries, rows, {});

    hrxdb::GpuPrimitives primitives{gpu};
    const auto select = [&](GpuResults& results) { primitives.top_k(sent.matrix, 5, results, nullptr); };
    CHECK(mentions(refusal_of_overlap(gpu, select), "in the middle of another call"));
  });
}

}  // namespace
}  // namespace conformance
