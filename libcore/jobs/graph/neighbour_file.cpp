// The file is an array of entries, one for each hit, sorted by the row whose hit it is.
#include "jobs/graph/neighbour_file.h"

#include <algorithm>
#include <vector>

namespace hrxdb::jobs {
namespace {

struct Entry {
  std::uint64_t row = 0;
  std::uint64_t neighbour = 0;
  double score = 0;  // Not a float, which would leave padding to be written.
};

constexpr std::uint64_t kEntriesPerRead = 1 << 14;

}  // namespace

NeighbourFile::NeighbourFile(Checkpoint& checkpoint, const std::string& path)
    : file_{checkpoint.open(path + ".neighbours", OutputFile::Content::kScratch)} {}

void NeighbourFile::add(std::uint64_t row, std::span<const Hit> hits) {
  for (const Hit& hit : hits) {
    const Entry entry{row, hit.row, hit.score};
    file_->write(&entry, sizeof entry);
  }
}

// A binary search of the file.
std::uint64_t NeighbourFile::first_entry_from(std::uint64_t row) {
  RowRange range{0, file_->size() / sizeof(Entry)};
  while (!range.empty()) {
    const std::uint64_t middle = range.begin + range.size() / 2;
    Entry entry;
    file_->read_at(middle * sizeof entry, std::as_writable_bytes(std::span{&entry, 1}));
    range = entry.row < row ? RowRange{middle + 1, range.end} : RowRange{range.begin, middle};
  }
  return range.begin;
}

void NeighbourFile::for_each(RowRange rows, const Visit& visit) {
  const std::uint64_t end = first_entry_from(rows.end);
  std::vector<Entry> entries;
  std::vector<Hit> hits;
  std::uint64_t row = 0;
  for (std::uint64_t first = first_entry_from(rows.begin); first < end; first += entries.size()) {
    entries.resize(std::min(end - first, kEntriesPerRead));
    file_->read_at(first * sizeof(Entry), std::as_writable_bytes(std::span{entries}));
    for (const Entry& entry : entries) {
      if (entry.row != row && !hits.empty()) {
        visit(row, hits);
        hits.clear();
      }
      row = entry.row;
      hits.push_back({entry.neighbour, static_cast<float>(entry.score)});
    }
  }
  if (!hits.empty()) visit(row, hits);
}

}  // namespace hrxdb::jobs
