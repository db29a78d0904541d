#include <doctest/doctest.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/half.h"
#include "formats/hrx/hrx_file.h"
#include "formats/hrx/hrx_writer.h"
#include "formats/input_paths.h"
#include "hrxdb/column.h"
#include "hrxdb/ingest.h"
#include "store/corpus_impl.h"
#include "store/round_row.h"
#include "support/folder.h"

namespace hrxdb {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;
using fixture::Folder;

std::vector<float> gathered(const Corpus& corpus, const std::vector<std::uint64_t>& rows) {
  std::vector<float> values(rows.size() * corpus.dims());
  corpus.gather(rows, values);
  return values;
}

// Every row's id, or "-", each followed by a bar.
std::string ids_of(const Corpus& corpus) {
  std::string ids;
  for (std::uint64_t row = 0; row < corpus.rows(); ++row) (ids += corpus.id(row).value_or("-")) += '|';
  return ids;
}

Corpus with_ids(std::size_t rows, std::string_view ids, WarningHandler warn = {}) {
  Folder folder;
  return Corpus::open({folder.write("rows.u8", std::string(rows, 'x'))},
                      {.dims = 1, .ids_path = folder.write("ids", ids), .warn = std::move(warn)});
}

TEST_CASE("an id file reads the same however it was saved") {
  for (const std::string& text : {"a\n\nb c\n"s, "a\n\nb c"s, "a\r\n\r\nb c\r\n"s,
                                  "\xEF\xBB\xBF"
                                  "a\n\nb c\n\n\n"s,
                                  "\xFF\xFE"
                                  "a\0\n\0\n\0b\0 \0c\0"s}) {
    CHECK(ids_of(with_ids(3, text)) == "a|-|b c|");
  }
  CHECK(with_ids(0, "").rows() == 0);
  CHECK_THROWS_WITH(with_ids(3, "a\nb\n"), doctest::Contains("found 2 ids, but"));
  CHECK_THROWS_WITH(with_ids(1, "a\nb\n\n"), doctest::Contains("has 1 rows"));
}

TEST_CASE("every id is found, whatever the lengths of its neighbours") {
  constexpr std::size_t kRows = 20'000;  // Enough for several threads to count.
  std::string text;
  for (std::size_t row = 0; row < kRows; ++row) {
    text += row % 1000 < 300 ? "\n" : std::string(row * 7 % 601, '.') + std::to_string(row) + "\n";
  }
  std::string expected;
  for (const char c : text)
    expected += c != '\n' ? std::string{c} : (expected.empty() || expected.ends_with('|') ? "-|" : "|");
  const bool same = ids_of(with_ids(kRows, text)) == expected;
  CHECK(same);
}

TEST_CASE("space at the end of a line is no part of an id, wherever it falls") {
  for (const std::size_t length : {1, 190, 191, 192, 192 * 1024 - 3, 192 * 1024 - 2}) {
    for (const char* ending : {" \n", "\t\r\n", " "}) {
      const std::string id = std::string(length - 1, 'b') + "c";
      const bool same = ids_of(with_ids(2, "a\n" + id + ending)) == "a|" + id + "|";
      CHECK(same);
    }
  }
}

TEST_CASE("every row of an id is found, in order") {
  const std::array parts{with_ids(4, "a\nb\n\na\n"), with_ids(2, "c\na\n")};
  const Corpus corpus = Corpus::concatenate(parts);
  CHECK(corpus.rows_of("a") == std::vector<std::uint64_t>{0, 3, 5});
  CHECK(corpus.row_of("c") == 4);
  const IdMatches matches = corpus.match(std::array<std::string_view, 4>{"c", "", "b", "A"});
  CHECK(matches.rows == std::vector<std::uint64_t>{4, 1});
  CHECK(matches.unknown == std::vector<std::size_t>{1, 3});
}

TEST_CASE("equal values form one group, whichever files and types they have") {
  Folder folder;
  const auto file = [&](const std::string& name, std::size_t rows, std::string_view lines) {
    IngestOptions options{.read = {.dims = 1}};
    if (!lines.empty()) options.columns.files = {{"x", folder.write("x", lines)}};
    ingest({folder.write("rows.u8", std::string(rows, 'x'))}, folder.path(name), options);
    return folder.path(name);
  };
  const auto groups = [](const std::vector<std::string>& paths) {
    return *Column{Corpus::open(paths), "x"}.groups();
  };
  CHECK(groups({file("a", 4, "2\n\n0\n9007199254740993\n"), file("b", 1, ""),
                file("c", 4, "2.0\n-0.0\n0.5\n9007199254740992\n")}) ==
        std::vector<std::uint32_t>{0, 1, 2, 3, 1, 0, 2, 4, 5});
  CHECK(groups({file("a", 5, "7\n-1\n7\n3\n-1\n"), file("b", 5, "0.5\n-2.5\n3\n0.5\n-2.5\n")}) ==
        std::vector<std::uint32_t>{0, 1, 0, 2, 1, 3, 4, 2, 3, 4});
  CHECK(groups({file("a", 4, "true\n\nfalse\ntrue\n")}) == std::vector<std::uint32_t>{0, 1, 2, 0});
  const auto json = [&](const std::string& name, std::string_view text) {
    ingest({folder.write("rows.json", text)}, folder.path(name), {.columns = {.fields = {{"x", "x"}}}});
    return folder.path(name);
  };
  CHECK(groups({json("a", R"([{"v":[1],"x":""},{"v":[1],"x":null}])"),
                json("b", R"([{"v":[1],"x":"a"},{"v":[1],"x":""}])")}) ==
        std::vector<std::uint32_t>{0, 1, 2, 0});
  CHECK(groups({file("a", 3, "en\nde\n\n"), file("b", 3, "de\nfr\nen\n")}) ==
        std::vector<std::uint32_t>{0, 1, 2, 1, 3, 0});
}

TEST_CASE("repeated ids draw one warning") {
  std::vector<std::string> warnings;
  with_ids(6, "a\n\nb\n\nb\na\n", [&](const std::string& message) { warnings.push_back(message); });
  CHECK(warnings == std::vector{"2 rows repeat an earlier row's id, such as 'b'"s});
}

TEST_CASE("files are numbered as one table, and a row's place names its file") {
  Folder folder;
  const Corpus corpus = Corpus::open({folder.write("a.u8", "\1\2\3\4"), folder.write("none.f32", ""),
                                      folder.write("b.jsonl", R"({"id":"x","vector":[0.1,6]})")},
                                     {.dims = 2});
  CHECK(corpus.dtype() == DType::kF32);
  CHECK(gathered(corpus, {2, 0, 2}) == std::vector<float>{0.1F, 6, 1, 2, 0.1F, 6});
  CHECK(ids_of(corpus) == "-|-|x|");
  CHECK(corpus.impl().place(2) == folder.path("b.jsonl") + ": row 0 (row 2 of the corpus)");
  CHECK_THROWS_WITH(gathered(corpus, {3}), doctest::Contains("there is no row 3"));
}

TEST_CASE("parts keep their ids and their memory, and have the narrowest type that holds them all") {
  const auto part = [](DType dtype) {
    const auto zero = std::make_shared<double>();
    return Corpus::from_memory(zero.get(), dtype, 1, 1, zero);
  };
  const auto joined = [&](DType a, DType b) {
    return Corpus::concatenate(std::vector{part(a), part(b)}).dtype();
  };
  CHECK(joined(DType::kU8, DType::kU8) == DType::kU8);
  CHECK(joined(DType::kU8, DType::kI8) == DType::kF16);
  CHECK(joined(DType::kBF16, DType::kU8) == DType::kBF16);
  CHECK(joined(DType::kBF16, DType::kF16) == DType::kF32);
  CHECK(joined(DType::kF16, DType::kF64) == DType::kF32);

  const Corpus whole =
      Corpus::concatenate(std::vector{with_ids(1, "a"), part(DType::kF64), with_ids(2, "b\nc")});
  CHECK(ids_of(whole) == "a|-|b|c|");
  CHECK(gathered(whole, {0, 1}) == std::vector<float>{'x', 0});
  CHECK_THROWS_AS(Corpus::concatenate(std::vector{whole, Corpus::from_memory("ab", DType::kU8, 1, 2)}),
                  Error);
}

TEST_CASE("rows past 2^32 are where they should be") {
  Folder folder;
  constexpr std::uint64_t kLast = (std::uint64_t{1} << 32) + 5;
  std::ofstream{folder.path("sparse.u8")}.seekp(2 * kLast) << "\7\11";
  const Corpus corpus =
      Corpus::open({folder.path("sparse.u8"), folder.write("next.u8", "\1\2")}, {.dims = 2});
  CHECK(gathered(corpus, {5, kLast, kLast + 1}) == std::vector<float>{0, 0, 7, 9, 1, 2});
}

TEST_CASE("a corpus too large to parse into memory goes to a temporary file") {
  Folder folder;
  constexpr std::uint64_t kRows = 5000;
  constexpr std::uint32_t kDims = 4096;
  constexpr double kLastValue = 0.1;
  std::ofstream{folder.path("a.f64")}
      .seekp(8 * (kRows * kDims - 1))
      .write(reinterpret_cast<const char*>(&kLastValue), 8);
  const Corpus corpus = Corpus::open({folder.path("a.f64")}, {.dims = kDims});
  CHECK(corpus.impl().segments[0].values.file != nullptr);
  CHECK(gathered(corpus, {kRows - 1}).back() == 0.1F);
}

TEST_CASE("a directory may have more shards than a process may have open files") {
  Folder folder;
  constexpr std::uint64_t kShards = 700;
  for (std::uint64_t i = 0; i < kShards; ++i)
    folder.write("e" + std::to_string(i) + ".u8", std::string(1, static_cast<char>(i)));
  rlimit before{};
  ::getrlimit(RLIMIT_NOFILE, &before);
  const rlimit lower{600, before.rlim_max};
  REQUIRE(::setrlimit(RLIMIT_NOFILE, &lower) == 0);
  const Corpus corpus = Corpus::open({folder.path()}, {.dims = 1});
  ::setrlimit(RLIMIT_NOFILE, &before);

  for (std::uint64_t i = 0; i < kShards; ++i) {
    const RowBlock& block = corpus.impl().segments.at(i).values;
    std::uint8_t value = 0;
    block.file->copy({block.data, 1}, &value);
    CHECK(value == i % 256);
  }
}

TEST_CASE("natural order") {
  const std::vector<std::string> sorted{"",
                                        "9",
                                        "10",
                                        "e",
                                        "e02",
                                        "e2",
                                        "e2.1",
                                        "e2.10",
                                        "e2a",
                                        "e10",
                                        "e99999999999999999999",
                                        "e100000000000000000000",
                                        "f1"};
  for (std::size_t a = 0; a < sorted.size(); ++a) {
    for (std::size_t b = 0; b < sorted.size(); ++b) CHECK(natural_less(sorted[a], sorted[b]) == (a < b));
  }
}

TEST_CASE("the CPU's rounding to FP16 is the portable one, around every tie") {
  std::vector<float> values;
  for (std::uint16_t half = 0; half < 0x7C00; ++half) {
    const float tie = (half_to_float(half) + std::min(half_to_float(half + 1), 65536.0F)) / 2;
    values.insert(values.end(), {std::nextafter(tie, 0.0F), tie, -tie, std::nextafter(tie, 1e9F)});
  }
  std::vector<std::uint16_t> halves(values.size());
  round_row(std::as_bytes(std::span{values}).data(), values.size(), halves.data());
  CHECK(std::ranges::equal(values, halves, {}, float_to_half));
}

TEST_CASE("a section can be written beside the vectors, and be larger than its spill's memory") {
  Folder folder;
  const std::string row = "abc";
  const std::string code(SpillBuffer::kDefaultMemoryBytes / 2, 'z');
  hrx::Writer writer{folder.path("a.hrx")};
  SpillBuffer& codes = writer.add_section("codes", hrx::Need::kSkippable);
  for (int i = 0; i < 3; ++i) {
    writer.append({std::as_bytes(std::span{row}).data(), 1, 3, DType::kU8, 3});
    codes.write(code + row);
  }
  CHECK_FALSE(fs::exists(folder.path("a.hrx")));
  writer.finish(3, DType::kU8);
  writer.commit();

  Input input{folder.path("a.hrx")};
  const hrx::HrxFile file{input};
  file.verify();
  CHECK(file.vectors().rows == 3);
  const bool same = as_chars(file.find("codes").value()) == code + row + code + row + code + row;
  CHECK(same);
}

}  // namespace
}  // namespace hrxdb
