#include "store/groups.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_map>

#include "base/errors.h"
#include "base/thread_pool.h"
#include "kernels/cpu/id_index.h"
#include "store/corpus_impl.h"
#include "store/stored_column.h"

namespace hrxdb {
namespace {

using kernels::cpu::IdBatch;

// The strings of all files, end to end, are numbered as entries. For each: the earliest that is equal to it.
// Empty strings are left as they are.
std::vector<std::uint64_t> earliest_entries(std::span<const IdBatch> files) {
  if (files.empty()) return {};
  const auto string_at = [&](std::uint64_t entry) {
    const IdBatch& file = *std::prev(std::ranges::upper_bound(files, entry, {}, &IdBatch::first_row));
    return file.ids[entry - file.first_row];
  };
  ThreadPool pool;
  const kernels::cpu::IdIndex index{pool, files};
  std::vector<std::uint64_t> earliest(files.back().first_row + files.back().ids.size());
  std::iota(earliest.begin(), earliest.end(), 0);
  for (const auto& [key, entry] : index.repeats) {
    earliest[entry] = index.view().earliest_row(string_at(entry), string_at).value_or(entry);
  }
  return earliest;
}

// Numbers the distinct values in order of first appearance.
class GroupNumbers {
 public:
  explicit GroupNumbers(std::span<const IdBatch> strings)
      : earliest_{earliest_entries(strings)}, of_entry_(earliest_.size()) {}

  std::uint32_t of_entry(std::uint64_t entry) { return settle(of_entry_[earliest_[entry]]); }

  std::uint32_t of_value(Value value) {
    // One file's 2.0 is another's 2.
    if (const auto* number = std::get_if<double>(&value);
        number != nullptr && *number == std::trunc(*number) && *number >= -0x1p63 && *number < 0x1p63) {
      value = static_cast<std::int64_t>(*number);
    }
    return settle(of_value_[value]);
  }

 private:
  // A slot holds one more than its number, or 0 until it has one.
  std::uint32_t settle(std::uint32_t& slot) {
    if (slot == 0) {
      if (count_ == UINT32_MAX) throw data_error(fmt::format("the limit is {} groups", count_));
      slot = ++count_;
    }
    return slot - 1;
  }

  std::vector<std::uint64_t> earliest_;
  std::vector<std::uint32_t> of_entry_;
  std::unordered_map<Value, std::uint32_t> of_value_;
  std::uint32_t count_ = 0;
};

}  // namespace

std::vector<std::uint32_t> number_groups(const Corpus::Impl& corpus, std::string_view column) {
  std::vector<IdBatch> strings;  // For each segment.
  for (const Segment& segment : corpus.segments) {
    const StoredColumn* part = segment.column(column);
    const std::uint64_t first = strings.empty() ? 0 : strings.back().first_row + strings.back().ids.size();
    strings.push_back({part != nullptr ? part->strings : IdView{}, first});
  }

  GroupNumbers numbers{strings};
  std::vector<std::uint32_t> groups;
  groups.reserve(corpus.rows);
  for (std::size_t i = 0; i < strings.size(); ++i) {
    const StoredColumn* part = corpus.segments[i].column(column);
    for (std::uint64_t row = 0; row < corpus.segments[i].values.rows; ++row) {
      const Value value = part != nullptr ? (*part)[row] : Value{};
      const auto* text = std::get_if<std::string_view>(&value);
      groups.push_back(text != nullptr && !text->empty()
                           ? numbers.of_entry(strings[i].first_row + part->as<std::uint32_t>()[row])
                           : numbers.of_value(value));
    }
  }
  return groups;
}

}  // namespace hrxdb
