// The hash index on each device, against a table that is laid out by sorting.
#include <doctest/doctest.h>

#include <map>
#include <random>

#include "conformance/chains.h"

namespace conformance {
namespace {

using hrxdb::backend::Chain;
using namespace hrxdb::kernels;

// Three batches of two types, with repeats within and between them, and nulls in the last.
struct Keys {
  std::vector<std::int64_t> wide;
  std::vector<std::int32_t> narrow;
  std::vector<std::uint64_t> valid;

  explicit Keys(std::size_t size) : wide(size), narrow(size), valid(mask_words(size)) {
    std::mt19937_64 random{size};
    for (auto& key : wide) key = static_cast<std::int64_t>(random() % (2 * size) - size);
    for (auto& key : narrow) key = static_cast<std::int32_t>(random() % (2 * size) - size);
    for (auto& word : valid) word = random() | 0x5555555555555555U;
  }

  [[nodiscard]] std::vector<KeyBatch> batches() const {
    return {{array_of(wide), nullptr, std::uint64_t{1} << 40}, {}, {array_of(narrow), valid.data(), 7}};
  }

  // Calls visit(key, row) on those that are not null.
  template <typename Visit>
  void for_each(Visit visit) const {
    for (std::size_t i = 0; i < wide.size(); ++i) {
      visit(wide[i], (std::uint64_t{1} << 40) + i);
      if ((valid[i / 64] >> i % 64 & 1) != 0) visit(narrow[i], 7 + i);
    }
  }
};

struct Table {
  std::vector<HashSlot> slots;
  HashReport report;
};

Table expected_table(const Keys& keys, std::uint64_t capacity) {
  const HashTable shape{nullptr, capacity};
  std::map<std::uint64_t, std::vector<std::uint64_t>> rows_by_hash;
  keys.for_each([&](std::int64_t key, std::uint64_t row) { rows_by_hash[shape.hash(key)].push_back(row); });
  Table table{std::vector<HashSlot>(capacity + 63), {.invalid = 2 * keys.wide.size()}};
  std::uint64_t next_free = 0;
  for (const auto& [hash, rows] : rows_by_hash) {
    const std::uint64_t slot = std::max(next_free, shape.home(hash));
    const std::uint64_t probes = std::min<std::uint64_t>(slot - shape.home(hash) + 1, 64);
    table.report.invalid -= rows.size();
    table.report.total_probes += probes * rows.size();
    table.report.longest_probe = std::max(table.report.longest_probe, probes);
    if (slot - shape.home(hash) >= 64) {
      table.report.overflow += rows.size();
      continue;
    }
    table.slots[slot] = {hash, std::ranges::min(rows)};
    ++table.report.unique;
    table.report.duplicate += rows.size() - 1;
    next_free = slot + 1;
  }
  return table;
}

std::vector<KeyBatch> put(Chain& chain, std::vector<KeyBatch> batches) {
  for (KeyBatch& batch : batches) batch = chain.put(batch);
  return batches;
}

std::vector<HashSlot> fetch_slots(Chain& chain, HashTable table) {
  std::vector<HashSlot> slots(slot_count(table.capacity));
  chain.device().download(slots.data(), table.slots, slots.size() * sizeof(HashSlot));
  return slots;
}

TEST_CASE("a table has the same bytes and report on every device, even one that overflows") {
  for (auto& [device, chain, is_emulated] : chains()) {
    const std::size_t size = is_emulated ? 1000 : 150'000;
    const Keys keys{size};
    for (const std::uint64_t capacity : {std::size_t{1}, size, 3 * size}) {
      INFO(device << " at " << capacity);
      const auto slots = chain.device().allocate(slot_count(capacity) * sizeof(HashSlot));
      const auto on_device = chain.device().allocate(sizeof(HashReport));
      const HashBuild build{static_cast<HashSlot*>(slots.get()), capacity};
      chain.device().build_table(put(chain, keys.batches()), build,
                                 static_cast<HashReport*>(on_device.get()));
      HashReport report;
      chain.device().download(&report, on_device.get(), sizeof report);

      const Table expected = expected_table(keys, capacity);
      CHECK((expected.report.overflow != 0) == (capacity <= size));
      CHECK((report == expected.report));
      CHECK((fetch_slots(chain, build.table()) == expected.slots));
    }
  }
}

TEST_CASE("a table grows until it holds every key, and a probe finds the earliest row") {
  const Keys keys{500};
  std::map<std::int64_t, std::uint64_t> earliest;
  keys.for_each([&](std::int64_t key, std::uint64_t row) {
    std::uint64_t& kept = earliest.emplace(key, row).first->second;
    kept = std::min(kept, row);
  });
  const Keys left{700};
  std::vector<std::uint64_t> expected(left.narrow.size(), kNoRow);
  for (std::size_t i = 0; i < expected.size(); ++i) {
    if (mask_has(left.valid.data(), i) && earliest.contains(left.narrow[i]))
      expected[i] = earliest[left.narrow[i]];
  }

  for (auto& [device, chain, is_emulated] : chains()) {
    INFO(device);
    const Chain::BuiltIndex index = chain.index(put(chain, keys.batches()), 100);
    CHECK(index.rebuilds == 3);
    CHECK(index.report.unique == earliest.size());
    const Chain::Matches matches = chain.probe(index.table, chain.put(left.batches().back()));
    CHECK(chain.fetch<std::uint64_t>(matches.rows) == expected);
    CHECK(chain.fetch<std::uint64_t>(matches.count).at(0) ==
          expected.size() - std::ranges::count(expected, kNoRow));
  }
}

TEST_CASE("the key whose hash marks an empty slot is a key like any other") {
  const std::vector<std::uint64_t> keys{0x56BC1DC9FD41BD6CU, 5, 0x56BC1DC9FD41BD6CU};
  REQUIRE(HashTable{nullptr, 4}.hash(keys[0]) == HashSlot{}.hash);
  for (auto& [device, chain, is_emulated] : chains()) {
    INFO(device);
    const KeyBatch all = chain.put(KeyBatch{array_of(keys)});
    const KeyBatch middle = chain.put(KeyBatch{array_of(std::span{keys}.subspan(1, 1))});
    const auto rows_in = [&](const KeyBatch& right) {
      return chain.fetch<std::uint64_t>(chain.probe(chain.index({&right, 1}, 4).table, all).rows);
    };
    CHECK(rows_in(all) == std::vector<std::uint64_t>{0, 1, 0});
    CHECK(rows_in(middle) == std::vector<std::uint64_t>{kNoRow, 0, kNoRow});
  }
}

}  // namespace
}  // namespace conformance
