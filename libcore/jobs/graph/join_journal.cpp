// Entry 0 has the number of later entries, and then the ends of each range that is done. Each later entry has
// pairs, as two words each: the rows, and the score.
#include "jobs/graph/join_journal.h"

#include <bit>
#include <utility>

#include "base/digest.h"

namespace hrxdb::jobs {
namespace {

constexpr std::size_t kEntryWords = 1 << 22;

}  // namespace

JoinJournal::JoinJournal(Journal* journal, const std::function<std::uint64_t()>& identify, PairStore& pairs)
    : journal_{journal}, digest_{journal != nullptr ? identify() : 0}, pairs_{pairs} {
  if (journal_ != nullptr) restore();
}

std::uint64_t JoinJournal::key_of(std::uint64_t entry) const { return Digest{digest_}.add(entry).value(); }

// If an entry is missing, all the work is done again. The pairs of the others are then only repeats.
void JoinJournal::restore() {
  const Journal::Entry head = journal_->find(key_of(0));
  if (head.empty()) return;
  std::vector<kernels::FoundPair> pairs;
  for (std::uint64_t entry = 1; entry <= head.front(); ++entry) {
    const Journal::Entry words = journal_->find(key_of(entry));
    if (words.empty()) return;
    pairs.clear();
    for (std::size_t i = 0; i + 1 < words.size(); i += 2) {
      pairs.push_back({static_cast<std::uint32_t>(words[i] >> 32), static_cast<std::uint32_t>(words[i]),
                       std::bit_cast<float>(static_cast<std::uint32_t>(words[i + 1]))});
    }
    pairs_.add(pairs);
  }
  pairs_.seal();
  pairs_.read_new_runs([](std::span<const PairRecord> /*saved already*/) {});
  pair_entries_ = head.front();
  for (std::size_t i = 1; i + 1 < head.size(); i += 2) done_.push_back({head[i], head[i + 1]});
}

std::vector<RowRange> JoinJournal::without_done(std::vector<RowRange> ranges) const {
  for (const RowRange& done : done_) {
    for (const RowRange& range : std::exchange(ranges, {})) {
      ranges.push_back(range & RowRange{.begin = done.end});
      ranges.push_back(range & RowRange{.end = done.begin});
    }
    std::erase_if(ranges, std::mem_fn(&RowRange::empty));
  }
  std::erase_if(ranges, std::mem_fn(&RowRange::empty));
  return ranges;
}

void JoinJournal::add_done(RowRange members) {
  done_.push_back(members);
  if (journal_ == nullptr || since_save_.seconds() < journal_->interval_seconds()) return;
  Journal::Entry words;
  const auto put_words = [&] { journal_->put(key_of(++pair_entries_), std::exchange(words, {})); };
  pairs_.seal();
  pairs_.read_new_runs([&](std::span<const PairRecord> pairs) {
    for (const PairRecord& pair : pairs)
      words.insert(words.end(), {pair.a << 32 | pair.b, std::bit_cast<std::uint32_t>(pair.score)});
    if (words.size() >= kEntryWords) put_words();
  });
  if (!words.empty()) put_words();

  words = {pair_entries_};
  for (const RowRange& done : done_) words.insert(words.end(), {done.begin, done.end});
  journal_->put(key_of(0), std::move(words));
  since_save_ = {};
}

}  // namespace hrxdb::jobs
