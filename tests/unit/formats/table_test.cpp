// Tests the readers of CSV, TSV and other text tables, and of word2vec and GloVe.
#include <doctest/doctest.h>
#include <fmt/core.h>

#include "text_fixture.h"

using namespace hrxdb;  // NOLINT(google-build-using-namespace): the test's subject.
using namespace std::string_literals;
using doctest::Contains;

namespace {

// No suffix, so that the content alone decides.
doctest::String table(std::string_view bytes, const ReadOptions& options = {}) {
  return fixture::rows_of("f", bytes, options).c_str();
}

}  // namespace

TEST_CASE("a vector in one cell is read in each form that pandas writes") {
  for (const std::string cell :
       {"\"[0.5, -2.0]\"", "[ 0.5 -2. ]", "\"[ 5.0e-01\n -2.0e+00]\"",
        "\"[np.float32(0.5), np.float32(-2.0)]\"", "\"tensor([ 0.5000, -2.0000], device='cuda:0')\"",
        "\"array([ 0.5, -2. ], dtype=float32)\"", "\"(0.5, -2.0)\"", "[[ 0.5 -2. ]]", "\"{0.5,-2}\"",
        "[0.5,-2]"}) {
    CAPTURE(cell);
    CHECK(table(fmt::format(",word,embedding\n0,a,{0}\n1,\"b,\"\"\",{0}\n", cell)) == "a=0.5,-2 b,\"=0.5,-2");
    CHECK(table("embedding\n" + cell + "\n") == "0.5,-2");
  }
  CHECK(table("id\tv\n007\t0.5,1,2\n") == "007=0.5,1,2");
  CHECK(table("a,0.5 1 2\nb,3.5 4 5\n") == "a=0.5,1,2 b=3.5,4,5");
  CHECK(table("a:[1, 2]\nb:[3, 4]\n") == "a=1,2 b=3,4");
  CHECK(table("[1. 2.]\n[3. 4.]\n") == "1,2 3,4");
}

TEST_CASE("a vector that was shortened or cut is refused") {
  CHECK(table("id,embedding\na,\"[0.1 0.2 ... 0.3\n 0.4]\"\n") == Contains{"a=<was shortened with \"...\""});
  CHECK(table("id,embedding\na,\"[0.1, 0.2, 0.\"\n") == Contains{"a=<has an opening bracket"});
  CHECK(table("0.1,0.2,...,0.3\n0.1,0.2,...,0.3\n") == Contains{"column 3 is not a value"});
}

TEST_CASE("a table with a column for each value is read with or without a header") {
  CHECK(table("0.5,1.5\n2.5,3.5") == "0.5,1.5 2.5,3.5");
  CHECK(table("0.5, 1.5, \n2.5, 3.5, \n") == "0.5,1.5 2.5,3.5");
  CHECK(table("# made by savetxt\n5.0e-01 1.5e+00\n2.5e+00 3.5e+00\n") == "0.5,1.5 2.5,3.5");
  CHECK(table("  1  2  3\n  4  5  7\n") == "1,2,3 4,5,7");
  CHECK(table("a\t0.5\t1.5\n\"\t2.5\t3.5\nnan\t1.0\t2.0\nb\t1.0\t2.0\n") ==
        "a=0.5,1.5 \"=2.5,3.5 nan=1,2 b=1,2");
  CHECK(table("x,y\n1,2\n") == "1,2");
  CHECK(table("x;y\n\u22120,5;1,234\n") == "-0.5,1.234");
  CHECK(table(",0,1\n0,0.5,1.5\n1,2.5,3.5\n") == "0.5,1.5 2.5,3.5");
  CHECK(table(",0\na,0.5\nb,1.5\n") == "a=0.5 b=1.5");
  CHECK(table(",0,1\na,5,1\nb,2,3\n") == "a=5,1 b=2,3");
  CHECK(table("Unnamed: 0,ID,year,e0,e1\n0,7,1999,0.5,1.5\n") == "7=0.5,1.5");
  CHECK(table("\"V1\",\"V2\"\n\"a\",0.5,1.5\n\"b\",2.5,3.5\n") == "a=0.5,1.5 b=2.5,3.5");
  CHECK(table("# x y\n0.5 1.5\n# half way\n2.5 3.5\n") == "0.5,1.5 2.5,3.5");
  CHECK(table("# id,x,y\na,0.5,1.5\n") == "a=0.5,1.5");
  CHECK(table("emb,emb.1,emb.2\n0.5,1.5,2.5\n") == "0.5,1.5,2.5");
  CHECK(table("id,score,e0,e1\na,0.25,0.5,1.5\n") == "a=0.5,1.5");
  CHECK(table("id|x|y\na|0.5|1.5\n") == "a=0.5,1.5");
  CHECK(table("id,embedding\n", {.format = "csv"}) == "");
}

TEST_CASE("a table as people save it reads like a clean one") {
  for (const std::string& saved : {
           "\xEF\xBB\xBFid,x,y\r\na,0.5,1\r\nb,2,3.5"s,
           "id,x,y\ra,0.5,1\rb,2,3.5\r"s,
           "Results 2024\n\nid,x,y\n\na,0.5,1\n,,\nb,2,3.5\n\n"s,
           "Embeddings,,\nExported,2024,\n,,\nid,x,y\na,0.5,1\nb,2,3.5\n"s,
           "sep=;\nId;X;Y\na;0,5;1\nb;2;3,5\n"s,
           "id,x,y\na,\"0,5\",1\nb,2,\"3,5\"\n"s,
           "id;Embedding\na;[0,5; 1]\nb;[2; 3,5]\n"s,
           "\"id\", \"x\", \"y\"\n\"a\", \"0.5\", \"1\"\n\"b\", \"2\", \"3.5\"\n"s,
           "Doc Id,note,e10,e9\na,x,1,0.5\nb,y,3.5,2\n"s,
           "id,x,y\na,0.5,1\nid,x,y\nb,2,3.5\n"s,
           fixture::as_utf16(u"\uFEFFid\tx\ty\r\na\t0,5\t1\r\nb\t2\t3,5\r\n"),
       }) {
    CAPTURE(saved);
    CHECK(table(saved) == "a=0.5,1 b=2,3.5");
  }
}

TEST_CASE("an ambiguous table is refused, with the options that settle it") {
  const std::string numbered = "7,0.5,1.5\n9,2.5,3.5\n";
  CHECK(table(numbered) ==
        "!f:1: column 1 holds whole numbers, which may be ids or values "
        "(give `id_field` 1 if they are ids, or `vector_field` 1-3 if they are values)");
  CHECK(table(numbered, {.id_field = "1"}) == "7=0.5,1.5 9=2.5,3.5");
  CHECK(table(numbered, {.vector_field = "1-3"}) == "7,0.5,1.5 9,2.5,3.5");
  CHECK(table(numbered, {.vector_field = "2-"}) == "0.5,1.5 2.5,3.5");
  CHECK(table("0.5\t1.5\t7\n2.5\t3.5\t9\n") == Contains{"column 3 holds whole numbers"});
  CHECK(table("1,40,7\n2,3,90\n3,8,8\n") == Contains{"column 1 holds whole numbers"});

  const std::string two = "id,a,b\n1,[1 2],[3 4]\n";
  CHECK(table(two) ==
        R"(!f:2: fields "a" and "b" could each be the vector (choose one with `vector_field`))");
  CHECK(table(two, {.vector_field = "B"}) == "1=3,4");
  CHECK(table(two, {.vector_field = "c"}) == Contains{R"(the fields are "id", "a" and "b")"});
  CHECK(table("x1,x2,y1,y2\n.1,.2,.3,.4\n") == Contains{"`vector_field` 1-2 or `vector_field` 3-4"});
}

TEST_CASE("a first line that counts up is read only as the options say") {
  const std::string counting = "0,1,2\n5,7,5\n";
  CHECK(table(counting) ==
        "!f:1: this line counts up, so it may be a header of column numbers or a row "
        "(give `header` yes or `header` no)");
  CHECK(table(counting, {.has_header = true}) == "5,7,5");
  CHECK(table(counting, {.has_header = false}) == "0,1,2 5,7,5");
  CHECK(table("0,1,2,3,4,5,6,7\n.5,.5,.5,.5,.5,.5,.5,.5\n") == "0.5,0.5,0.5,0.5,0.5,0.5,0.5,0.5");
}

TEST_CASE("no column of values is left out unnoticed") {
  CHECK(table("e0,e1,e3\n.5,.5,.5\n") == Contains{R"(column "e3" follows "e1")"});
  CHECK(table("tempo,mfcc1,mfcc2\n.5,.5,.5\n") == Contains{R"(column "tempo" may be a value too)"});
  CHECK(table("x,y,z\n,0.5,1.5\n,2.5,3.5\n") == Contains{"`vector_field` 2-3"});
  CHECK(table("id,y,z\n,0.5,1.5\n,2.5,3.5\n") == "0.5,1.5 2.5,3.5");
  CHECK(table("0.5,1.5,\n2.5,3.5,\n") == "0.5,1.5 2.5,3.5");
}

TEST_CASE("a price never stands in for the vector") {
  CHECK(table("id,price,embedding\na,9.5,AACAPwAAAEA=\n") == "a=1,2");
  CHECK(table("id,price,embedding\na,9.5,pending\n") ==
        Contains{R"(field "embedding" is named like the vector)"});
  CHECK(table("id,price\na,9.5\nb,3.5\n") == Contains{R"(the only numbers are in "price")"});
  CHECK(table("id,price,embedding\na,9.5,\"{1:0.5,9:2}/20\"\n") == Contains{"sparse"});
}

TEST_CASE("whole numbers beside a vector are its ids, if they all differ") {
  CHECK(table("7\t[1,2]\n9\t[3,4]\n") == "7=1,2 9=3,4");
  CHECK(table("7\t[1,2]\n7\t[3,4]\n") == Contains{"may be ids or something else"});
  CHECK(table(",embedding\n0,[1 2]\n1,[3 4]\n") == "1,2 3,4");
  CHECK(table(",embedding\n4,[1 2]\n2,[3 4]\n") == "4=1,2 2=3,4");
}

TEST_CASE("a line with no values keeps its row's number, unless rows have ids") {
  CHECK(table("0.5,1.5\n,\n2.5,3.5\n") == "0.5,1.5 <has only empty cells> 2.5,3.5");
  CHECK(table("id,x,y\na,0.5,1.5\n,,\nb,2.5,3.5\n") == "a=0.5,1.5 b=2.5,3.5");
}

TEST_CASE("a row of totals is no vector, but a word that is only named so is") {
  const std::string rows = "id,x,y\na,0.5,1.5\nb,0.25,-1\n";
  for (const char* last : {"Total,0.75,0.5\n", "Grand total:,0.75,0.5\n", "Mean,0.375,0.25\n"}) {
    CHECK(table(rows + last) == Contains{"=<sums up the rows above it"});
  }
  CHECK(table(rows + "total,0.5,0.5\n") == "a=0.5,1.5 b=0.25,-1 total=0.5,0.5");
}

TEST_CASE("a lone column of decimal commas is not taken for two") {
  CHECK(table("0,5\n1,0625\n2\n") == "0.5 1.0625 2");
  CHECK(table("value\n0,5\n1,25\n", {.dims = 1}) == "0.5 1.25");
  CHECK(table("0,5\n1,25\n", {.dims = 2}) == "0,5 1,25");
  CHECK(table("0,5\n1,25\n") == Contains{"(give `dims` 2 or `dims` 1)"});
  CHECK(table("0,5\n1,-25\n") == "0,5 1,-25");
}

TEST_CASE("the number that ends an id is not taken for a value") {
  for (const std::string saved : {
           ",ID,0,1\n0,doc 1,0.5,1\n1,doc 2,2,3.5\n",
           ",0,1\ndoc 1,0.5,1\ndoc 2,2,3.5\n",
           "My title\n\nid,x,y\ndoc 1,0.5,1\ndoc 2,2,3.5\n",
           "id;x;y\ndoc 1;0,5;1\ndoc 2;2;3,5\n",
           "id\tx\ty\ndoc 1\t0.5\t1\ndoc 2\t2\t3.5\n",
           "id,x,y,note\ndoc 1,0.5,1,a\ndoc 2,2,3.5,b\n",
       }) {
    CAPTURE(saved);
    CHECK(table(saved) == "doc 1=0.5,1 doc 2=2,3.5");
  }
  CHECK(table("doc 1\t0.5\t1\ndoc 2\t2\t3.5\n") == "doc 1=0.5,1 doc 2=2,3.5");
  CHECK(table("doc:1,0.5,1\ndoc:2,2,3.5\n") == "doc:1=0.5,1 doc:2=2,3.5");
  CHECK(table("a;1,0.5,1\nb;2,2,3.5\n") == "a;1=0.5,1 b;2=2,3.5");
  CHECK(table("id|v\na|0.5,1,2\nb|2,3,4\n") == "a=0.5,1,2 b=2,3,4");
  CHECK(table("v 1.1,5,1\nv 1.2,2,3\n") == "v 1.1=5,1 v 1.2=2,3");
  CHECK(table("0.5,1,2,doc 1\n2,3.5,4.5,doc 2\n") == "doc 1=0.5,1,2 doc 2=2,3.5,4.5");
  CHECK(table("id\tx\ty\nSmith, 1\t0.5\t1\nJones, 2\t2\t3.5\n") == "Smith, 1=0.5,1 Jones, 2=2,3.5");
}

TEST_CASE("a bad row of a table keeps its place") {
  CHECK(table("id,embedding\na,oops\nb,\nc,[1 2]\n") ==
        R"(a=<has "oops" where value 1 should be> b=<is null> c=1,2)");
  CHECK(table("0.5,x,1.5\n0.5,1.5\n0.5,1.5,2.5\n0.5,,2.5\n0.5,1.5,2.5,3.5\n") ==
        R"(<has "x" where value 2 should be> <has 2 columns, but the table has 3> 0.5,1.5,2.5 )"
        "<has nothing where value 2 should be> <has 4 columns, but the table has 3>");
  CHECK(table("#DIV/0!,1.5\n0.5,1.5\n#N/A,#N/A\n# a comment\n2.5,3.5\n") ==
        R"(<has "#DIV/0!" where value 1 should be> 0.5,1.5 <has "#N/A" where value 1 should be> 2.5,3.5)");
  CHECK(table("0.5\t1,234\n1.5\t2.5\n") == R"(<has "1,234" where value 2 should be> 1.5,2.5)");
  CHECK(table("x\ty\n7\t1,234\n") == R"(<has "1,234" where value 2 should be>)");
  CHECK(table("id,v\na,[1 2]\n\"b,[3 4]\nc,[5 6]\n") ==
        Contains{"!f:3: a quoted cell starts here and does not end"});
  CHECK(table("Dear reader, this is the 1st letter.\nYours truly\n") == Contains{"found only text"});
}

TEST_CASE("PostgreSQL's COPY is read as text and as binary") {
  CHECK(table("1\ta\\tb\\\\\t[1,2]\n2\t\\N\t\\N\n3\t\"q\"\t{1e-07,-0}\n\\.\n") ==
        "a\tb\\=1,2 <is null> \"q\"=0.0000001,-0");
  const std::string binary =
      "PGCOPY\n\xFF\r\n\0\0\0\0\0\0\0\0\0"
      "\0\3\0\0\0\4\xFF\xFF\x00\x00\0\0\0\1w\0\0\0\x0C\0\2\0\0\x3F\x80\0\0\x40\0\0\0"
      "\0\3\0\0\0\4\0\0\0\x08\0\0\0\1x\xFF\xFF\xFF\xFF"
      "\0\3\0\0\0\4\0\0\0\x09\0\0\0\1y\0\0\0\x08\0\2\0\0\x42\0\x44\0\xFF\xFF"s;
  CHECK(table(binary) == "w=1,2 x=<is null> y=3,4");
  CHECK(table(binary, {.id_field = "1"}) == "-65536=1,2 8=<is null> 9=3,4");
  CHECK(table(binary.substr(0, binary.size() - 2)) == "!f: the file is cut short in row 3");
}

TEST_CASE("word vectors keep their words, whatever those look like") {
  CHECK(table("the 1 2\n, 3 4\n\" 5 6\nnan 7 8\n. . . 9 0\n11 1 2\n") ==
        "the=1,2 ,=3,4 \"=5,6 nan=7,8 . . .=9,0 11=1,2");
  CHECK(table("2 2\n11 1 2 \nclich\xE9 3 4 \n") == "11=1,2 clich\xE9=3,4");
  CHECK(table("7 1 2\n9 3 4\n", {.format = "glove"}) == "7=1,2 9=3,4");
  CHECK(table("2 2\na 1\nb 3 4\n") == "a=<has 1 value, but 2 are expected> b=3,4");
  CHECK(table("3 2\na 1 2\n") == Contains{"!f: the header states 3 rows, but the file has 1"});
  CHECK(table("1 99999999999\na 1 2\n") == Contains{"must be from 1 to 65536"});
}

TEST_CASE("binary word2vec is read by count, with or without newlines") {
  const std::string values = "\n \x80\x3F\0\0\0\x40"s;  // Its first two bytes are the format's separators.
  CHECK(table("2 2\na " + values + "\nb " + values + "\n") == "a=1.0009778,2 b=1.0009778,2");
  CHECK(table("2 2\na " + values + "b " + values) == "a=1.0009778,2 b=1.0009778,2");
  CHECK(fixture::rows_of("f.bin", "1 2\na " + values) == "a=1.0009778,2");
  CHECK(table("2 2\na " + values + "b " + values.substr(1)) == Contains{"has only 1 whole ones"});
  CHECK(table("1 2\na " + values + "b " + values) == Contains{"but the file has more"});
}

TEST_CASE("a comment above the rows may be indented with the delimiter") {
  CHECK(table("\t# note\n1.5\t2.5\t3.5\n4.5\t5.5\t6.5\n") == "1.5,2.5,3.5 4.5,5.5,6.5");
}
