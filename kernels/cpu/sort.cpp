// A radix sort from the lowest digit up. Each thread counts and then moves its own share of the keys.
#include <array>
#include <utility>
#include <vector>

#include "base/aligned_buffer.h"
#include "base/memory.h"
#include "kernels/cpu/primitives.h"

namespace hrxdb::kernels::cpu {
namespace {

constexpr unsigned kDigitBits = 8;
constexpr std::size_t kItemsAhead = 16;  // A pass writes more streams than the hardware can follow.
constexpr std::uint64_t kLeastItemsOnPages = 1 << 20;
using Places = std::array<std::uint64_t, 1U << kDigitBits>;

// A key beside its payload, so that a pass writes one stream for each digit.
template <typename Word>
struct [[gnu::packed, gnu::aligned(4)]] KeyAndPayload {
  Word code;
  std::uint32_t payload;
};

template <typename Word>
struct KeyOnly {
  Word code;
};

// Turns the shares' counts into where each puts its first key of each digit. Returns false if all the keys
// have the same digit.
bool lay_out(std::vector<Places>& shares, std::uint64_t length) {
  std::uint64_t place = 0;
  for (std::size_t digit = 0; digit < Places{}.size(); ++digit) {
    const std::uint64_t first = place;
    for (Places& share : shares) place += std::exchange(share[digit], place);
    if (place - first == length) return false;
  }
  return true;
}

// Sorts the items by the digit of `bits` bits at `shift`. If all have the same digit, it moves nothing and
// returns false.
template <typename Item>
bool sort_by_digit(Parallel& parallel, const Item* from, Item* to, std::uint64_t length, unsigned shift,
                   unsigned bits) {
  std::vector<Places> shares(std::min<std::size_t>(chunk_count(length), parallel.size()));
  const auto visit_shares = [&](auto visit) {
    parallel.for_each(shares.size(), [&, from, shift, bits](std::size_t share, unsigned /*thread*/) {
      Places places = shares[share];
      const Item* end = from + length * (share + 1) / shares.size();
      for (const Item* item = from + length * share / shares.size(); item != end; ++item) {
        visit(*item, places[item->code >> shift & ((1U << bits) - 1)]++);
      }
      shares[share] = places;
    });
  };
  visit_shares([](const Item&, std::uint64_t) {});
  if (!lay_out(shares, length)) return false;
  visit_shares([to](const Item& item, std::uint64_t place) {
    __builtin_prefetch(to + place + kItemsAhead, 1);
    to[place] = item;
  });
  return true;
}

template <typename Word, typename Item>
void sort_items(Parallel& parallel, const Sort& job) {
  constexpr bool kHasPayload = std::is_same_v<Item, KeyAndPayload<Word>>;
  const std::uint64_t length = job.keys.length();
  const std::size_t slots = 2 * length + kItemsAhead;
  const auto pages = length >= kLeastItemsOnPages ? allocate_pages(slots * sizeof(Item)) : nullptr;
  AlignedBuffer<Item> heap{pages ? 0 : slots};
  Item* items = pages ? reinterpret_cast<Item*>(pages.get()) : heap.data();
  Item* spare = items + length;
  for_each_chunk(parallel, length, [=](ArrayChunk chunk) {
    for (std::uint64_t i = chunk.begin; i < chunk.end; ++i) {
      items[i].code = job.encode<Word>(i);
      if constexpr (kHasPayload) items[i].payload = job.payload.word<std::uint32_t>(i);
    }
  });
  for (unsigned shift = 0; shift < job.bits(); shift += kDigitBits) {
    if (sort_by_digit(parallel, items, spare, length, shift, std::min(kDigitBits, job.bits() - shift))) {
      std::swap(items, spare);
    }
  }
  for_each_chunk(parallel, length, [=](ArrayChunk chunk) {
    for (std::uint64_t i = chunk.begin; i < chunk.end; ++i) {
      store(static_cast<Word*>(job.sorted_keys) + i, job.decode<Word>(items[i].code));
      if constexpr (kHasPayload) store(job.sorted_payload + i, items[i].payload);
    }
  });
}

}  // namespace

void sort(Parallel& parallel, const Sort& job) {
  with_word(job.keys.type, [&]<typename Word>(Word) {
    if (job.sorted_payload != nullptr) {
      sort_items<Word, KeyAndPayload<Word>>(parallel, job);
    } else {
      sort_items<Word, KeyOnly<Word>>(parallel, job);
    }
  });
}

}  // namespace hrxdb::kernels::cpu
