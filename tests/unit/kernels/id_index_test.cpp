#include "kernels/cpu/id_index.h"

#include <doctest/doctest.h>

#include <string>

namespace {

using namespace hrxdb;
using namespace hrxdb::kernels;
using Rows = std::vector<std::uint64_t>;

Rows rows_of(cpu::IdIndexView index, std::string_view id, const IdList& ids) {
  Rows rows;
  const auto id_at = [&](std::uint64_t row) { return ids[row]; };
  index.visit_rows(id, id_at, [&](std::uint64_t row) {
    rows.push_back(row);
    return true;
  });
  return rows;
}

IdList list_of(std::initializer_list<std::string_view> ids) {
  IdList list;
  for (const std::string_view id : ids) list.push_back(id);
  return list;
}

cpu::IdIndex index_of(const IdList& ids) {
  Parallel parallel{2};
  return {parallel, std::vector<cpu::IdBatch>{{ids.view()}}};
}

}  // namespace

TEST_CASE("the stored form of the id index never changes") {
  const cpu::IdIndex index = index_of(list_of({"moon", "", "tides", "moon"}));
  std::vector<HashSlot> slots(70);
  slots[5] = {0xC59AE47E609C7684U, 2};
  slots[6] = {0xD1271C7E32AF299FU, 0};
  CHECK((index.slots == slots));
  CHECK((index.repeats == std::vector<cpu::RepeatedKey>{{0xC2074E99B3C51EEEU, 3}}));
}

TEST_CASE("every row of an id is found, and none of another id with the same key") {
  // These bytes are the start of XXH3's secret, which makes it lose the next eight.
  const std::string blind = "\xb8\xfe\x6c\x39\x23\xa4\x4b\xbe";
  const std::string a = blind + "first id with a like end";
  const std::string b = blind + "other id with a like end";
  REQUIRE(cpu::id_key(a) == cpu::id_key(b));

  const IdList ids = list_of({a, "x", b, "", a, b, "x"});
  const cpu::IdIndex index = index_of(ids);
  CHECK(rows_of(index.view(), a, ids) == Rows{0, 4});
  CHECK(rows_of(index.view(), b, ids) == Rows{2, 5});
  CHECK(rows_of(index.view(), "x", ids) == Rows{1, 6});
  CHECK(rows_of(index.view(), blind + "third id with a like end", ids).empty());
  CHECK(rows_of(index.view(), "", ids).empty());
  CHECK(index.report.unique == 3);
  CHECK(index.report.duplicate == 3);
  CHECK(index.report.invalid == 1);
}

TEST_CASE("a damaged id index gives no wrong row") {
  const IdList ids = list_of({"a", "b", "a"});
  cpu::IdIndex index = index_of(ids);
  for (HashSlot& slot : index.slots) slot.row += 1;
  CHECK(rows_of(index.view(), "a", ids) == Rows{2});
  CHECK(rows_of(index.view(), "b", ids).empty());
  for (HashSlot& slot : index.slots) slot.hash = 0;
  for (std::size_t size = 0; size <= index.slots.size(); ++size)
    CHECK(rows_of({std::span{index.slots}.first(size), index.repeats}, "a", ids).empty());
}
