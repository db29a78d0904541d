// A program that knows only the public headers and libhrxdb. It prints the row of FILE that is nearest to
// row 1.
#include <hrxdb/hrxdb.h>

#include <array>
#include <cstdint>
#include <iostream>
#include <vector>

int main(int argc, char** argv) {
  try {
    const auto corpus = hrxdb::Corpus::open({argv + 1, argv + argc});
    std::vector<float> query(corpus.dims());
    corpus.gather(std::array<std::uint64_t, 1>{1}, query);
    hrxdb::Searcher searcher{corpus};
    hrxdb::Results results;
    searcher.search(query, {.k = 1}, results);
    std::cout << "row " << results.hits(0).front().row << '\n';
  } catch (const hrxdb::Error& error) {
    std::cout << "caught: " << error.what() << '\n';
    return 1;
  }
}
