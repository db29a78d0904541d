// Gives each distinct value of a column a slot: strings by hashing them with the id index, and numbers by
// sorting them into runs. The slots are then numbered in order of first appearance.
#include "columns/groups.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/aligned_buffer.h"
#include "base/errors.h"
#include "base/thread_pool.h"
#include "columns/found_column.h"
#include "kernels/cpu/id_index.h"
#include "kernels/cpu/primitives.h"
#include "store/row_groups.h"

namespace hrxdb {
namespace {

using kernels::cpu::IdBatch;

// An entry is an index into the concatenated string dictionaries of all files. Returns, for each entry, the
// first entry with the same string. An empty string maps to itself.
std::vector<std::uint64_t> earliest_entries(Parallel& parallel, std::span<const IdBatch> files) {
  if (files.empty()) return {};
  const auto string_at = [&](std::uint64_t entry) {
    const IdBatch& file = *std::prev(std::ranges::upper_bound(files, entry, {}, &IdBatch::first_row));
    return file.ids[entry - file.first_row];
  };
  const kernels::cpu::IdIndex index{parallel, files};
  std::vector<std::uint64_t> earliest(files.back().first_row + files.back().ids.size());
  std::iota(earliest.begin(), earliest.end(), 0);
  for (const auto& [key, entry] : index.repeats) {
    earliest[entry] = index.view().earliest_row(string_at(entry), string_at).value_or(entry);
  }
  return earliest;
}

// Gives equal numbers a shared slot. Call add() for each number, then find_runs(), then next() for each
// number in the same order.
template <typename Number>
class NumberSlots {
 public:
  void add(Number number) { numbers_.push_back(number); }

  void find_runs(Parallel& parallel) {
    const std::size_t size = numbers_.size();
    if (size > UINT32_MAX) throw data_error(fmt::format("the limit is {} numbers to group by", UINT32_MAX));
    if (size == 0) return;
    std::vector<Number> sorted = std::move(numbers_);
    std::vector<std::uint32_t> order(size);
    kernels::cpu::sort(parallel, {.keys = kernels::array_of(sorted),
                                  .payload = kernels::positions<std::uint32_t>(size),
                                  .sorted_keys = sorted.data(),
                                  .sorted_payload = order.data()});
    AlignedBuffer<Number> distinct{size};
    AlignedBuffer<std::uint32_t> lengths{size};
    std::uint64_t runs = 0;
    kernels::cpu::run_length(parallel, kernels::array_of(sorted), {distinct.data(), lengths.data(), &runs});

    run_of_.resize(size);
    for (std::uint32_t run = 0, at = 0; run < runs; ++run) {
      for (const std::uint32_t end = at + lengths.data()[run]; at < end; ++at) run_of_[order[at]] = run;
    }
    slots_.resize(runs);
  }

  std::uint32_t& next() { return slots_[run_of_[taken_++]]; }

 private:
  std::vector<Number> numbers_;
  std::vector<std::uint32_t> run_of_;
  std::vector<std::uint32_t> slots_;
  std::size_t taken_ = 0;
};

class Grouping {
 public:
  Grouping(const Corpus::Impl& corpus, std::vector<const StoredColumn*> parts)
      : corpus_{corpus}, parts_{std::move(parts)} {
    for (const StoredColumn* part : parts_) {
      const std::uint64_t first =
          strings_.empty() ? 0 : strings_.back().first_row + strings_.back().ids.size();
      strings_.push_back({part != nullptr ? part->strings : IdView{}, first});
    }
    for_each_row([&](const Value& value, std::uint64_t /*entry*/) {
      if (const auto* integer = std::get_if<std::int64_t>(&value)) integers_.add(*integer);
      if (const auto* fraction = std::get_if<double>(&value)) fractions_.add(*fraction);
    });
    Parallel parallel;
    integers_.find_runs(parallel);
    fractions_.find_runs(parallel);
    earliest_ = earliest_entries(parallel, strings_);
    of_entry_.resize(earliest_.size());
  }

  std::vector<std::uint32_t> number() && {
    std::vector<std::uint32_t> groups;
    groups.reserve(corpus_.rows);
    std::uint32_t count = 0;
    for_each_row([&](const Value& value, std::uint64_t entry) {
      std::uint32_t& slot = next_slot(value, entry);
      if (slot == 0) {
        if (count == UINT32_MAX) throw data_error(fmt::format("the limit is {} groups", count));
        slot = ++count;
      }
      groups.push_back(slot - 1);
    });
    return groups;
  }

 private:
  // Calls visit(value, entry) for each row. `entry` is a string's index in the concatenated dictionaries.
  template <typename Visit>
  void for_each_row(Visit visit) const {
    for (std::size_t i = 0; i < strings_.size(); ++i) {
      const StoredColumn* part = parts_[i];
      for (std::uint64_t row = 0; row < corpus_.segments[i].values.rows; ++row) {
        const Value value = part != nullptr ? whole_as_integer((*part)[row]) : Value{};
        const bool is_string = part != nullptr && part->type >= ColumnType::kString;
        visit(value, is_string ? strings_[i].first_row + part->as<std::uint32_t>()[row] : 0);
      }
    }
  }

  // A slot holds one more than its group's number, or 0 until it has one.
  std::uint32_t& next_slot(const Value& value, std::uint64_t entry) {
    if (std::holds_alternative<std::int64_t>(value)) return integers_.next();
    if (std::holds_alternative<double>(value)) return fractions_.next();
    if (const auto* text = std::get_if<std::string_view>(&value)) {
      return text->empty() ? of_empty_string_ : of_entry_[earliest_[entry]];
    }
    if (const auto* truth = std::get_if<bool>(&value)) return *truth ? of_true_ : of_false_;
    return of_null_;
  }

  const Corpus::Impl& corpus_;
  std::vector<const StoredColumn*> parts_;  // For each segment, as are the strings.
  std::vector<IdBatch> strings_;
  std::vector<std::uint64_t> earliest_;

  NumberSlots<std::int64_t> integers_;
  NumberSlots<double> fractions_;
  std::vector<std::uint32_t> of_entry_;
  std::uint32_t of_empty_string_ = 0;
  std::uint32_t of_true_ = 0;
  std::uint32_t of_false_ = 0;
  std::uint32_t of_null_ = 0;
};

}  // namespace

Value whole_as_integer(const Value& value) {
  const auto* number = std::get_if<double>(&value);
  const bool is_whole =
      number != nullptr && *number == std::trunc(*number) && *number >= -0x1p63 && *number < 0x1p63;
  return is_whole ? Value{static_cast<std::int64_t>(*number)} : value;
}

std::vector<const StoredColumn*> read_whole(const Corpus& corpus, const std::string& column,
                                            const RowSet& excluded) {
  const std::vector<Segment>& segments = corpus.impl().segments;
  const FoundColumn found = find_column(corpus, column);
  std::vector<const StoredColumn*> parts(segments.size());
  column_readers(Parallel{}, segments).for_each(parts.size(), [&](std::size_t i, unsigned /*thread*/) {
    const std::optional<SegmentColumn>& part = found.parts[i];
    if (part && !contains_all(excluded, segments[i].rows())) parts[i] = &part->whole();
  });
  return parts;
}

Groups number_groups(const Corpus& corpus, const std::string& column, const RowSet& excluded) {
  return std::make_shared<const std::vector<std::uint32_t>>(
      Grouping{corpus.impl(), read_whole(corpus, column, excluded)}.number());
}

}  // namespace hrxdb
