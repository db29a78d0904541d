// Finds the rows that have a given id. Each .hrx file has its own index, and the other segments share one
// that is built on first use.
#include "store/id_lookup.h"

#include <algorithm>
#include <deque>
#include <tuple>

#include "base/errors.h"
#include "base/thread_pool.h"
#include "formats/id_file.h"
#include "store/corpus_impl.h"
#include "store/id_sections.h"

namespace hrxdb {
namespace {

using kernels::cpu::IdBatch;
using kernels::cpu::IdIndex;
using kernels::cpu::IdIndexView;
using Segments = std::vector<const Segment*>;

// This many ids take a few milliseconds to index, or to look up.
constexpr std::uint64_t kFewToIndex = 100'000;
constexpr std::uint64_t kFewToLookUp = 4096;

bool has_own_index(const Segment& segment) { return segment.id_index && !segment.id_file; }

template <typename Test>
Segments segments_where(const Corpus::Impl& corpus, Test test) {
  Segments segments;
  for (const Segment& segment : corpus.segments) {
    if (segment.has_ids() && test(segment)) segments.push_back(&segment);
  }
  return segments;
}

std::uint64_t rows_in(const Segments& segments) {
  std::uint64_t rows = 0;
  for (const Segment* segment : segments) rows += segment->values.rows;
  return rows;
}

IdIndex index_of(const Segments& segments) {
  Parallel parallel;
  parallel.for_each(segments.size(), [&](std::size_t i, unsigned) { std::ignore = segments[i]->own_ids(); });
  std::deque<IdList> lines;
  std::vector<IdBatch> batches;
  for (const Segment* segment : segments) {
    if (segment->id_file) {
      segment->id_file->read(segment->first_id, segment->values.rows, lines.emplace_back());
    }
    batches.push_back({segment->id_file ? lines.back().view() : segment->own_ids(), segment->first_row});
  }
  return {parallel, batches};
}

std::string_view id_of(const Corpus::Impl& corpus, std::uint64_t row) {
  const Segment& segment = corpus.segment_of(row);
  return segment.id(row - segment.first_row);
}

// Calls visit(row) for each row of the file that has this id, in order, until it returns false.
template <typename Visit>
void visit_stored(const Segment& file, std::string_view id, Visit visit) {
  file.id_index->check(id);
  file.id_index->lists.visit_rows(
      id, [&](std::uint64_t index) { return file.ids[index]; },
      [&](std::uint64_t index) { return visit(file.first_row + index); });
}

class RepeatCount {
 public:
  explicit RepeatCount(const Corpus::Impl& corpus) : corpus_{corpus} {}

  void add(const IdIndex& index) {
    if (index.report.duplicate != 0) add(index.report.duplicate, id_of(corpus_, example_row(index.repeats)));
  }
  void add(const Segment& file) {
    const auto& [lists, report, mapping] = *file.id_index;
    if (report.duplicate != 0 && !lists.repeats.empty()) {
      add(report.duplicate, file.ids[example_row(lists.repeats)]);
    }
  }
  // Counts each distinct id that occurs both in `file` and in `segments`.
  void add_shared(const Segment& file, const Segments& segments, const IdIndexView& index) {
    const auto id_at = [&](std::uint64_t row) { return id_of(corpus_, row); };
    for (const Segment* segment : segments) {
      for (std::uint64_t i = 0; i < segment->values.rows; ++i) {
        const std::string_view id = segment->id(i);
        if (index.earliest_row(id, id_at) != segment->first_row + i) continue;
        visit_stored(file, id, [&](std::uint64_t) {
          add(1, id);
          return false;
        });
      }
    }
  }

  void report(bool is_whole) const {
    if (count_ != 0) warn(corpus_.warn, (is_whole ? "" : "at least ") + describe_repeats(count_, example_));
  }

 private:
  void add(std::uint64_t count, std::string_view example) {
    if (count_ == 0) example_ = example;
    count_ += count;
  }

  const Corpus::Impl& corpus_;
  std::uint64_t count_ = 0;
  std::string_view example_;
};

// Plans the check for duplicate ids when a corpus is opened: the ids of the `read` segments are read and
// indexed, and the `stored` segments report the count from their own index. The ids of tables are not read.
struct RepeatCheck {
  Segments read;
  Segments stored;

  explicit RepeatCheck(const Corpus::Impl& corpus)
      : read{segments_where(corpus, [](const Segment& segment) { return !segment.table_id_field(); })} {
    if (read.size() > 1 && rows_in(read) <= kFewToIndex) return;
    stored = segments_where(corpus, has_own_index);
    // One large file and a few new rows is the usual state of a corpus between ingests.
    const auto rows_of = [](const Segment* segment) { return segment->values.rows; };
    if (!stored.empty()) {
      const Segment* largest = std::ranges::max(stored, {}, rows_of);
      if (rows_in(read) - rows_of(largest) <= kFewToLookUp) stored = {largest};
    }
    std::erase_if(read, [&](const Segment* segment) { return std::ranges::binary_search(stored, segment); });
    if (rows_in(read) > kFewToIndex) read.clear();
  }

  [[nodiscard]] bool compares_all() const {
    return stored.empty() || (stored.size() == 1 && rows_in(read) <= kFewToLookUp);
  }
};

}  // namespace

void warn_of_repeated_ids(const Corpus::Impl& corpus) {
  if (!corpus.has_ids || !corpus.warn) return;
  const RepeatCheck check{corpus};
  RepeatCount count{corpus};
  for (const Segment* file : check.stored) count.add(*file);
  if (!check.read.empty()) {
    const IdIndex index = index_of(check.read);
    count.add(index);
    if (check.compares_all() && !check.stored.empty()) {
      count.add_shared(*check.stored[0], check.read, index.view());
    }
  }
  count.report(check.compares_all() && rows_in(check.read) + rows_in(check.stored) == corpus.rows);
}

class IdLookup {
 public:
  explicit IdLookup(const Corpus::Impl& corpus)
      : IdLookup{corpus, segments_where(corpus, [](const Segment& s) { return !has_own_index(s); })} {}

  // Appends the rows that have this id, in order: all of them if `all`, and otherwise only the first.
  void find(std::string_view id, bool all, std::vector<std::uint64_t>& rows) const {
    const std::size_t start = rows.size();
    const auto take = [&](std::uint64_t row) {
      rows.push_back(row);
      return all;
    };
    built_.view().visit_rows(id, [&](std::uint64_t row) { return id_of(corpus_, row); }, take);
    for (const Segment* file : stored_) visit_stored(*file, id, take);
    std::ranges::sort(std::span{rows}.subspan(start));
    if (!all && rows.size() > start) rows.resize(start + 1);
  }

 private:
  IdLookup(const Corpus::Impl& corpus, const Segments& others)
      : corpus_{corpus}, stored_{segments_where(corpus, has_own_index)}, built_{index_of(others)} {
    for (const Segment* file : stored_) file->id_index->check_repeats();
    const auto is_table = [](const Segment* segment) { return segment->table_id_field().has_value(); };
    if (rows_in(others) <= kFewToIndex && std::ranges::none_of(others, is_table)) return;
    RepeatCount count{corpus};
    count.add(built_);
    count.report(stored_.empty());
  }

  const Corpus::Impl& corpus_;
  Segments stored_;
  IdIndex built_;
};

namespace {

const IdLookup& lookup_of(const Corpus::Impl& corpus) {
  return corpus.id_lookup.get([&] { return IdLookup{corpus}; });
}

}  // namespace

std::optional<std::uint64_t> Corpus::row_of(std::string_view id) const {
  std::vector<std::uint64_t> found;
  lookup_of(*impl_).find(id, false, found);
  return found.empty() ? std::nullopt : std::optional{found.front()};
}

std::vector<std::uint64_t> Corpus::rows_of(std::string_view id) const { return match({&id, 1}).rows; }

IdMatches Corpus::match(std::span<const std::string_view> ids) const {
  const IdLookup& lookup = lookup_of(*impl_);
  IdMatches matches;
  for (std::size_t i = 0; i < ids.size(); ++i) {
    const std::size_t found = matches.rows.size();
    lookup.find(ids[i], true, matches.rows);
    if (matches.rows.size() == found) matches.unknown.push_back(i);
  }
  return matches;
}

}  // namespace hrxdb
