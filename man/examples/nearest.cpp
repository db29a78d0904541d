// Searches four rows in memory, and then finds their duplicates.
#include <hrxdb/hrxdb.h>

#include <iostream>
#include <string_view>
#include <vector>

namespace {

void print_nearest(const hrxdb::Corpus& corpus) {
  hrxdb::Searcher searcher{corpus, {.device = "cpu"}};
  hrxdb::Results results;
  const std::vector<float> query{1, 0, 0};
  searcher.search(query, {.k = 2}, results);
  for (const hrxdb::Hit& hit : results.hits(0)) {
    const std::string_view id = corpus.id(hit.row).value_or("");
    std::cout << id << " scores " << hit.score << '\n';
  }
}

void print_duplicates(const hrxdb::Corpus& corpus) {
  const auto print = [](const hrxdb::DedupRecord& record) {
    if (!record.twin) return;  // The row is kept.
    const auto original = record.twin->row;
    std::cout << "row " << record.row << " repeats " << original << '\n';
  };
  hrxdb::CallbackSink<hrxdb::DedupRecord> sink{print};
  hrxdb::JobOptions options;
  options.min_score = 0.95F;
  options.device.device = "cpu";
  hrxdb::deduplicate(corpus, options, sink);
}

}  // namespace

int main() {
  const std::vector<std::string_view> ids{"sea", "moon", "tea", "luna"};
  const std::vector<float> values{1, 0, 0, 4, 3, 0, 0, 0, 1, 8, 6, 0};
  try {
    // For a file, use hrxdb::Corpus::open({"docs.npy"}).
    const auto corpus = hrxdb::Corpus::from_memory({
        .values = values.data(),
        .rows = 4,
        .dims = 3,
        .ids = ids,
    });
    print_nearest(corpus);
    print_duplicates(corpus);
  } catch (const hrxdb::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
