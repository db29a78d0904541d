// Tests the JSON reader on each shape of record, on broken records, and at its limits.
#include <doctest/doctest.h>

#include "formats/text/json_splitter.h"
#include "text_fixture.h"

using namespace hrxdb;  // NOLINT(google-build-using-namespace): the test's subject.
using doctest::Contains;

namespace {

doctest::String json(std::string_view bytes, const ReadOptions& options = {}) {
  return fixture::rows_of("f.json", bytes, options).c_str();
}

}  // namespace

TEST_CASE("JSON is read in each of the shapes that programs write") {
  CHECK(json("[1,2]\n[3,4]\n") == "1,2 3,4");
  CHECK(json("[[1,2],\n [3,4]]") == "1,2 3,4");
  CHECK(json("[\n  1,\n  2\n]\n") == "1,2");
  CHECK(json("[]\n") == "");
  CHECK(json("") == "");
  CHECK(json(R"([{"id":"a","meta":{"t":"]}\""},"vector":[1,2]},{"id":"b","vector":[3,4]}])") ==
        "a=1,2 b=3,4");
  CHECK(json("[\n{\"emb\":[1,2]},\n{\"emb\":[3,4]}\n]") == "1,2 3,4");
  CHECK(json("{\"id\": 1,\n \"vector\": [1,\n  2]}\n") == "1=1,2");
  CHECK(json(R"({"_source":{"values":[1,2]},"_id":{"$oid":"5f"}})") == "5f=1,2");
  CHECK(json(R"({"id":7,"embedding":"[1,2]"})") == "7=1,2");
  CHECK(json(R"({"id":7,"embedding":["1","2.5"]})") == "7=1,2.5");
  CHECK(json(R"({"id":7,"embedding":{"0":1,"1":2.5}})") == "7=1,2.5");
  CHECK(json(R"({"id":7,"values":[1,2],"metadata":{"x":[3,4]}})") == "7=1,2");
  CHECK(json(R"({"ids":["a","b"],"embeddings":[[1,2],[3,4]]})") == "a=1,2 b=3,4");
  CHECK(json(R"({"vectors":[{"id":"a","values":[1,2]},{"id":"b","values":[3,4]}]})") == "a=1,2 b=3,4");
}

TEST_CASE("API responses give one row for each vector, and only the user's ids") {
  CHECK(json(R"({"model":"m","embeddings":[[1,2],[3,4]]}{"model":"m","embeddings":[[5,6]]})") ==
        "1,2 3,4 5,6");
  CHECK(json(R"({"id":"theirs","data":[{"object":"embedding","index":1,"embedding":[3,4]},)"
             R"({"object":"embedding","index":0,"embedding":"AACAPwAAAEA="}],"model":"m"})") == "1,2 3,4");
  CHECK(
      json(R"({"id":"r1","custom_id":"001","response":null,"error":{"message":"too long"}})"
           "\n"
           R"({"id":"r2","custom_id":"002","response":{"body":{"data":[{"embedding":[1,2]}]}},"error":null})"
           "\n"
           R"({"id":"r3","custom_id":"003","response":{"body":{"error":{"message":"no"}}}})") ==
      R"(001=<is an error response: "too long"> 002=1,2 003=<is an error response: "no">)");
}

TEST_CASE("ids come back as they were written") {
  for (const std::string id : {"9007199254740993", "123456789012345678901234567890", "1.50", "-0"}) {
    CHECK(json(R"({"id":)" + id + R"(,"vector":[1]})") == (id + "=1").c_str());
  }
  CHECK(json(R"([{"id":"007","vector":[1]},{"id":"nan","vector":[2]},{"id":"a\"\u00e9","vector":[3]}])") ==
        "007=1 nan=2 a\"é=3");
  CHECK(json(R"({"qid":"q","DocID":"d","Vector":[1]})") == "d=1");
  CHECK(json(R"({"word":"w","model":"m","vector":[1]})") == "w=1");
  CHECK(json(R"({"word":"w","tag":"t","vector":[1]})") == "1");
  CHECK(json(R"({"id":1,"meta":{"url":"u"},"vector":[1]})", {.id_field = "meta.url"}) == "u=1");
  CHECK(json(R"({"id":1,"vector":[1]})", {.id_field = "url"}) ==
        R"(!f.json:1: `id_field` names "url", but the fields are "id" and "vector")");
  CHECK(json(R"({"id":["a"],"vector":[1]})") == Contains{"has [...] as its id"});
}

TEST_CASE("an open choice of vector is refused, with the option that settles it") {
  const std::string two = R"({"title_vec":[1,2],"body_vec":[3,4]})";
  CHECK(
      json(two) ==
      R"(!f.json:1: fields "title_vec" and "body_vec" could each be the vector (choose one with `vector_field`))");
  CHECK(json(two, {.vector_field = "Body_Vec"}) == "3,4");
  CHECK(json(two, {.vector_field = "2"}) == "3,4");
  CHECK(json(R"({"data":[{"a":[1],"b":[2]}]})", {.vector_field = "data[].b"}) == "2");
  CHECK(json(R"({"data":[{"a":[1],"b":[2]}]})", {.vector_field = "b"}) == "2");
  CHECK(json(R"({"tokens":[5,6],"embedding":[1,2]})"
             "\n"
             R"({"tokens":[5,6]})") == R"(1,2 <has no "embedding"; its keys are "tokens">)");
}

TEST_CASE("other lists of numbers are not taken for the vector") {
  CHECK(json(R"([{"tokens":[5],"embedding":null},{"tokens":[6],"embedding":[1,2]}])") == "<is null> 1,2");
  CHECK(json(R"({"columns":["id","v"],"index":[0,1],"data":[["a",[1]],["b",[2]]]})") ==
        Contains{R"(orient="records")"});
  CHECK(json(R"({"input_ids":[101,7],"bbox":[0.5,1.5,2.5,3.5],"features":[1.5,2]})") == "1.5,2");
  CHECK(json(R"({"id":"a","input_ids":[101,7]})") == Contains{"input_ids"});
  CHECK(json(R"({"id":"a","input_ids":[101,7]})") != "a=101,7");
  CHECK(json(R"({"bbox":[0.5,1.5],"embedding":[3,4]})") == "3,4");
  CHECK(json(R"({"bbox":[0.5,1.5],"embedding":"[3, 4]"})") == "3,4");
  CHECK(json(R"({"weights":[0.5,1.5],"embedding":"see above"})") ==
        Contains{"is named like the vector, but"});
  CHECK(json(R"({"embedding":{"indices":[3,9],"values":[0.5,1.5]}})") == Contains{"sparse"});
  CHECK(json(R"({"embedding":{"0":1,"7":2.5}})") == Contains{"sparse"});
  CHECK(json(R"({"a":{"indices":[3],"values":[0.5]},"b":{"indices":[4],"values":[1.5]}})") ==
        Contains{"sparse"});
  CHECK(json(R"({"values":[1,2],"sparse_values":{"indices":[3,9],"values":[0.5,1.5]}})") == "1,2");
}

TEST_CASE("an object that is keyed by id gives a row for each key") {
  CHECK(json(R"({"a":[1,2],"b":[3,4],"c":[5,6]})") == "a=1,2 b=3,4 c=5,6");
  CHECK(json(R"({"a":{"text":"t","embedding":[1,2]},"b":{"text":"u","embedding":[3,4]}})") == "a=1,2 b=3,4");
  CHECK(json(R"({"embedding_dict":{"n1":[1,2],"n2":[3,4]},"text_id_to_ref_doc_id":{"n1":"d","n2":"d"}})") ==
        "n1=1,2 n2=3,4");
  CHECK(json(R"({"id":{"0":"a","1":"b"},"embedding":{"0":[1,2],"1":[3,4]}})") == "a=1,2 b=3,4");
  CHECK(
      json(
          R"({"k1":{"id":"k1","vector":[1,2],"metadata":{}},"k2":{"id":"k2","vector":[3,4],"metadata":{}}})") ==
      "k1=1,2 k2=3,4");
}

TEST_CASE("the id is that of the row, and not of what the row belongs to") {
  CHECK(json(R"({"doc_id":"d","chunk_id":"d#0","vector":[1]})") == "d#0=1");
  CHECK(json(R"([{"doc_id":"d","chunk_id":0,"vector":[1]},{"doc_id":"e","chunk_id":0,"vector":[2]}])") ==
        Contains{"may count the chunks of each document"});
  CHECK(json(R"({"id":"a","vector":[1]})", {.id_field = "none"}) == "1");
}

TEST_CASE("a bad JSON row keeps its place and spoils no other") {
  const auto second = [](const std::string& line) { return json("[1,2]\n" + line + "\n[3,4]"); };
  CHECK(second(R"({"id":"x","vector":null})") == "1,2 x=<is null> 3,4");
  CHECK(second("[]") == "1,2 <has no values> 3,4");
  CHECK(second("[1,2,3]") == "1,2 <has 3 values, but 2 are expected> 3,4");
  CHECK(second("[1,null]") == R"(1,2 <has "null" where value 2 should be> 3,4)");
  CHECK(second("[NaN,-Infinity]") == "1,2 null,-1e999 3,4");
  CHECK(json(R"({"vector":[1,2]}{"vector":"AAA="})") == Contains{"2 bytes"});
  for (const char* broken :
       {R"({"vector":[1,)", R"({"id":"x)", "[1,2,]", "[1 2]", "[1,2]]", "[1,2] x", "[1,2x]",
        R"({"vector":[1,2}})", R"({"a":tru,"vector":[1,2]})", R"({"a":{"vector":[1,2]})"}) {
    CAPTURE(broken);
    CHECK(second(broken) == Contains{"1,2 <is not valid JSON"});
    CHECK(second(broken) == Contains{"> 3,4"});
  }
  CHECK(second("{\"id\":\"\xE9\",\"vector\":[1,2]}") == Contains{"not valid UTF-8"});
  CHECK(second(R"({"id":0,"text":"\ud83d","vector":[5,6]})") == "1,2 0=5,6 3,4");
}

TEST_CASE("a JSON array that is cut short or damaged is refused") {
  CHECK(json("[[1,2],\n[3,4]") == "!f.json:2: the input ends before its outer array is closed with ]");
  CHECK(json("[[1,2] [3,4]]") == Contains{"where one comma or ] should be"});
  CHECK(json("[[1,2],,[3,4]]") == Contains{"where one comma or ] should be"});
}

TEST_CASE("JSON as people save it reads like clean JSON") {
  CHECK(json("\xEF\xBB\xBF[1,2]\r\n\r\n  \r\n[3,4]") == "1,2 3,4");
  CHECK(json("[1,2]\r[3,4]\r") == "1,2 3,4");
  CHECK(json(fixture::as_utf16(u"\uFEFF{\"id\":\"é\U0001F600\",\"vector\":[1]}\r\n")) == "é\U0001F600=1");
  CHECK(json(fixture::as_utf16(u"\uFEFF[1,2]\n", true)) == "1,2");
  CHECK(json(fixture::as_utf16(u"[1,2]\n[3,4]\n[5,6]\n")) == Contains{"no byte-order mark"});
  CHECK(fixture::rows_of("wrong.f16", R"({"id":"a long enough id","vector":[1,2]})", {.dims = 2}) ==
        "a long enough id=1,2");
  CHECK(fixture::rows_of("f", "\n\n") == "");
  CHECK(fixture::rows_of("f", "oops\n[1,2]\n") == R"(<is not a JSON object or array: it starts "oops"> 1,2)");
  CHECK(fixture::rows_of("wrong.csv", "{\"vector\":[1,2]}\n") == "1,2");
}

TEST_CASE("JSON beyond the limits is refused") {
  std::string deep = "1";
  for (int level = 0; level < 100; ++level) deep.insert(0, "{\"a\":").append("}");
  CHECK(json(deep) == "<is nested more than 64 levels deep>");

  struct Endless final : ByteSource {
    std::optional<std::size_t> read(std::span<char> room, Wait /*wait*/) override {
      std::ranges::fill(room, '1');
      return room.size();
    }
  };
  JsonSplitter splitter{std::make_unique<Input>("pipe", std::make_unique<Endless>()),
                        JsonSource::kQueryLines};
  CHECK_THROWS_WITH(splitter.next(Wait::kYes), "pipe:1: the record that starts here is longer than 160 MiB");
}

TEST_CASE("bad rows do not pile up while the dimension is unknown") {
  std::string nulls;
  for (int i = 0; i < 20000; ++i) nulls += "{\"vector\":null}\n";
  const auto open = [&](const ReadOptions& options) {
    return open_reader(std::make_unique<Input>(Input::from_bytes("f.json", nulls)), {options});
  };
  CHECK(open({})->next()->bad.size() == 1);
  CHECK_THROWS_WITH(open({.skip_bad = true})->next(),
                    "f.json: the first 10000 rows are all bad; row 0 is null");
  CHECK(open({.dims = 1, .skip_bad = true})->next()->bad.size() == 20000);
}
