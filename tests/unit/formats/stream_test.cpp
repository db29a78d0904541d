// Tests Input, LineReader and QueryReader on pipes, where it matters when the bytes arrive.
#include <doctest/doctest.h>
#include <unistd.h>

#include <array>

#include "base/descriptor.h"
#include "io/line_reader.h"
#include "records/queries/query_reader.h"
#include "text_fixture.h"

using namespace hrxdb;  // NOLINT(google-build-using-namespace): the test's subject.
using namespace std::string_literals;
using doctest::Contains;

namespace {

// Replaces stdin with a pipe. Nothing else writes to it, so a read that wrongly waits hangs the test.
class StdinPipe {
 public:
  StdinPipe() {
    std::array<int, 2> ends{};
    REQUIRE(::pipe(ends.data()) == 0);
    const Descriptor reading{ends[0]};
    writing_ = Descriptor{ends[1]};
    ::dup2(reading.get(), STDIN_FILENO);
  }
  ~StdinPipe() { ::dup2(saved_.get(), STDIN_FILENO); }

  void send(std::string_view bytes) const { write_all(writing_.get(), bytes, "pipe"); }
  void close() { writing_ = {}; }

 private:
  Descriptor saved_{::dup(STDIN_FILENO)};
  Descriptor writing_;
};

Corpus two_dims() {
  static constexpr std::array kRow{1.0F, 2.0F};
  return Corpus::from_memory(kRow.data(), DType::kF32, 1, 2);
}

// "0@1:a=1,2": each query's number, line, id and values or error.
doctest::String show(const Queries* queries) {
  std::string shown;
  for (std::size_t i = 0; queries != nullptr && i < queries->size(); ++i) {
    const Query& query = queries->entries[i];
    shown += (i > 0 ? " " : "") + std::to_string(queries->first + i) + "@" + std::to_string(query.line) + ":";
    if (query.id) shown += *query.id + "=";
    if (query.error.empty()) {
      append_decimal(shown, queries->values[2 * i]);
      append_decimal(shown += ',', queries->values[2 * i + 1]);
    } else {
      shown += "<" + query.error + ">";
    }
  }
  return shown.c_str();
}

doctest::String queries_in(std::string_view text, const ReadOptions& options = {}) {
  StdinPipe pipe;
  pipe.send(text);
  pipe.close();
  return show(QueryReader{{.input = {.read = options}}, two_dims()}.next(100));
}

}  // namespace

TEST_CASE("a line is handed over as soon as it ends, however it ends") {
  StdinPipe pipe;
  pipe.send("a\r");
  LineReader lines{"-"};
  CHECK(lines.next() == "a");
  pipe.send("\n\nb");
  CHECK(lines.next(Wait::kNo) == "");
  CHECK(lines.next(Wait::kNo) == std::nullopt);
  pipe.close();
  CHECK(lines.next() == "b");
  CHECK(lines.place() == "stdin:3");
  CHECK(lines.next() == std::nullopt);
}

TEST_CASE("queries are handed over as they arrive, up to a limit") {
  StdinPipe pipe;
  QueryReader reader{{}, two_dims()};
  pipe.send("1 2\n[3,");
  CHECK(show(reader.next(9, Wait::kNo)) == "0@1:1,2");
  pipe.send("4]\n\n{\"embeddings\":[[5,6],[7,8]]}\n{\n  \"vector\": [9,\n");
  CHECK(show(reader.next(2, Wait::kNo)) == "1@2:3,4 2@4:5,6");
  CHECK(show(reader.next(9, Wait::kNo)) == "3@4:7,8");
  pipe.send("0]\n}\n");
  CHECK(show(reader.next(9, Wait::kNo)) == "4@5:9,0");
  pipe.send("{\"vector\": [1,\n");
  CHECK(show(reader.next(9, Wait::kNo)) == Contains{"5@9:<query is not valid JSON"});
  pipe.close();
  CHECK(reader.next(9, Wait::kNo) == nullptr);
}

TEST_CASE("a bad query keeps its place, its id and its line") {
  CHECK(queries_in("{\"id\":\"a\",\"vector\":[1]}\r\nhello\r\n1,2\r\n") ==
        R"(0@1:a=<query has 1 value, but the corpus has 2> 1@2:<query has "hello" where value 1 should be> )"
        "2@3:1,2");
  CHECK(queries_in("{\n \"vector\": [1,\n{\"vector\":[1,2]}\n") == Contains{"> 1@3:1,2"});
  CHECK(queries_in("[\n{\"vector\":[1,2]}\n") == Contains{"> 1@2:1,2"});
  CHECK(queries_in(R"({"values":[1,2]})") == "0@1:1,2");
  CHECK(queries_in(R"({"input_ids":[1,2]})") == Contains{R"(its keys are "input_ids")"});
  CHECK(queries_in(R"({"vector":[1,2],"embedding":[3,4]})") == Contains{"could each be the vector"});
  CHECK(queries_in(R"({"vector":[1,2],"embedding":[3,4]})", {.vector_field = "embedding"}) == "0@1:3,4");
  CHECK(queries_in(R"({"doc_id":"d","query_id":"q","vector":[1,2]})") == "0@1:q=1,2");
}

TEST_CASE("no rule of a query is ignored, even if it is misspelt or another engine's") {
  for (const auto& [key, complaint] : {std::pair{"k"s, "as its k"},
                                       {"like_row", "has both"},
                                       {"exclude_rows", "names row 1"},
                                       {"min_score", "as its min_score"},
                                       {"score_ids", "has no ids"},
                                       {"exlude_rows", "a misspelling of \"exclude_rows\""},
                                       {"excludeIds", "a misspelling of \"exclude_ids\""},
                                       {"top_k", "not a rule that a query can have"},
                                       {"filter", "not a rule that a query can have"}}) {
    const std::string line = R"({"vector":[1,2],")" + key + "\":[1,2]}";
    const Contains expected{complaint};
    CHECK(queries_in(line) == expected);
  }
  CHECK(queries_in(R"({"row":1,"qid":7,"text":"t","line_id":3,"vector":[1,2]})") == "0@1:7=1,2");
}

TEST_CASE("gzip and zstd are undone, joined streams too, and damage is named") {
  // Each holds "[1,2]\n" uncompressed.
  const std::string gzip = "\x1F\x8B\x08\0\0\0\0\0\0\3\1\6\0\xF9\xFF[1,2]\n\xDE\x23\x01\x69\6\0\0\0"s;
  const std::string zstd = "\x28\xB5\x2F\xFD\x20\x06\x31\0\0[1,2]\n"s;
  const auto rows = [](const std::string& bytes) -> doctest::String {
    try {
      return fixture::show_rows(std::make_unique<Input>(Input::from_bytes("f.gz", bytes)), {}).c_str();
    } catch (const Error& error) {
      return error.what();
    }
  };
  for (const std::string& stream : {gzip, zstd}) {
    CHECK(rows(stream + stream) == "1,2 1,2");
    CHECK(rows(stream.substr(0, stream.size() - 1)) == Contains{"it ends too early"});
    CHECK(rows(stream + "trailing text") == Contains{"f.gz: cannot decode"});
  }
  CHECK(rows(std::string{gzip}.replace(16, 1, "7")) == Contains{"incorrect data check"});
}

TEST_CASE("a file that only starts as gzip does is read as it is") {
  const std::string header = "\x1F\x8B\x08\0\x80\0\0\0\xFF\xFF\xFF\xFF"s;  // 559,903 rows of 128.
  CHECK(Input::from_bytes("f.fbin", header).peek(99) == header);
}
