// The join operation: builds a hash index of the keys in the right-hand files, and looks up each key of the
// left-hand files in it.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <optional>
#include <utility>
#include <vector>

#include "base/errors.h"
#include "base/id_list.h"
#include "base/printing.h"
#include "base/text.h"
#include "formats/binary/npy.h"
#include "formats/column_file.h"
#include "jobs/arrays/array_job.h"
#include "kernels/cpu/id_index.h"

namespace hrxdb::arrays {
namespace {

using kernels::KeyBatch;
using kernels::kNoRow;

// One file of keys: integers from an .npy file, or else strings.
struct KeyFile {
  std::string name;
  std::uint64_t first_row = 0;  // Among all the keys of its side.
  std::optional<Numbers> integers;
  IdList strings;
  std::optional<kernels::cpu::IdKeys> codes;  // The strings as integer keys for the table.

  [[nodiscard]] std::uint64_t size() const { return integers ? integers->array.size : strings.size(); }
  [[nodiscard]] KeyBatch keys() const {
    return codes ? codes->batch(first_row) : KeyBatch{integers->array, nullptr, first_row};
  }

  // Turns strings into integer keys: by hashing them or, if another file holds integers, by parsing them.
  void encode(Parallel& parallel, bool as_integers) {
    if (integers) return;
    codes.emplace(parallel, strings.view());
    for (std::uint64_t i = 0; as_integers && i < strings.size(); ++i) {
      const auto key = parse_integer(strings[i].empty() ? "0" : trim(strings[i]));
      if (!key) {
        throw data_error(fmt::format("{}:{}: found {}, but the keys of the other files are integers", name,
                                     i + 1, excerpt(strings[i])));
      }
      codes->keys[i] = *key;
    }
  }
};

bool holds_numbers(Input& input) {
  constexpr std::size_t kHeaderBytes = 1 << 16;
  if (!input.starts_with(kNpyMagic)) return false;
  Input start = Input::from_bytes(input.name(), input.peek(kHeaderBytes));
  return NpyHeader::read(start).value_type().has_value();
}

std::vector<KeyFile> read_side(const std::vector<std::string>& paths) {
  std::vector<KeyFile> batches;
  for (const std::string& path : paths) {
    auto input = std::make_unique<Input>(path);
    KeyFile batch{input->name(), batches.empty() ? 0 : batches.back().first_row + batches.back().size()};
    if (holds_numbers(*input)) {
      batch.integers = read_numbers(std::move(input));
      batch.integers->expect_integers("join");
    } else {
      ColumnFile file{std::move(input)};
      for (Datum key = file.next(); key.kind != DatumKind::kAbsent; key = file.next()) {
        batch.strings.push_back(key.text);
      }
    }
    batches.push_back(std::move(batch));
  }
  return batches;
}

// The right-hand keys, with their hash table on the device.
class RightSide {
 public:
  RightSide(const ArrayJob& job, Parallel& parallel, std::vector<KeyFile> batches, bool has_strings)
      : batches_{std::move(batches)}, first_rows_{job.args.first_rows} {
    std::vector<KeyBatch> keys;
    std::vector<kernels::cpu::IdBatch> ids;
    for (const KeyFile& batch : batches_) {
      if (!job.args.value_paths.empty()) add_values(read_numbers(job.args.value_paths[keys.size()]), batch);
      keys.push_back(job.chain.put(batch.keys()));
      ids.push_back({batch.strings.view(), batch.first_row});
    }
    index_ = job.chain.index(keys, job.args.capacity);
    if (!has_strings || index_.report.duplicate == 0) return;
    shared_hashes_.emplace(parallel, ids);
    index_.report.unique = shared_hashes_->report.unique;
    index_.report.duplicate = shared_hashes_->report.duplicate;
  }

  [[nodiscard]] const backend::Chain::BuiltIndex& index() const { return index_; }

  // The table matched the hash of `string` at `row`. Returns the first row that has this very string, or
  // kNoRow if it was only a collision.
  [[nodiscard]] std::uint64_t confirm(std::string_view string, std::uint64_t row) const {
    const auto string_at = [&](std::uint64_t at) {
      const KeyFile& batch = batches_[batch_of(at)];
      return batch.strings[at - batch.first_row];
    };
    if (string_at(row) == string) return row;
    return shared_hashes_ ? shared_hashes_->view().earliest_row(string, string_at).value_or(kNoRow) : kNoRow;
  }

  // The output for matched rows: their values if `values` was given, and otherwise their numbers.
  [[nodiscard]] Numbers results(const std::vector<std::uint64_t>& rows) const {
    const kernels::Scalar type = values_.empty() ? kernels::Scalar::kU64 : values_.front().array.type;
    return with_word(type, [&]<typename Word>(Word) {
      std::vector<Word> words;
      for (const std::uint64_t row : rows) {
        const std::size_t batch = batch_of(row);
        const std::uint64_t i = row - batches_[batch].first_row;
        const std::uint64_t number = first_rows_.empty() ? row : first_rows_[batch] + i;
        words.push_back(values_.empty() ? static_cast<Word>(number) : values_[batch].array.word<Word>(i));
      }
      return Numbers::holding({}, std::move(words), type);
    });
  }

 private:
  void add_values(Numbers values, const KeyFile& batch) {
    values.expect_one_for_each(batch.name, batch.size());
    if (!values_.empty() && values.array.type != values_.front().array.type) {
      throw data_error(fmt::format("{}: the values are not of the same type as those of {}", values.name,
                                   values_.front().name));
    }
    values_.push_back(std::move(values));
  }

  [[nodiscard]] std::size_t batch_of(std::uint64_t row) const {
    return std::ranges::upper_bound(batches_, row, {}, &KeyFile::first_row) - batches_.begin() - 1;
  }

  std::vector<KeyFile> batches_;
  std::vector<std::uint64_t> first_rows_;
  std::vector<Numbers> values_;
  backend::Chain::BuiltIndex index_;
  std::optional<kernels::cpu::IdIndex> shared_hashes_;  // Tells apart right strings that have one hash.
};

std::string describe(const backend::Chain::BuiltIndex& index) {
  const kernels::HashReport& report = index.report;
  return fmt::format(
      R"({{"capacity":{},"rebuilds":{},"unique":{},"duplicate":{},"overflow":{},"invalid":{},"total_probes":{},"longest_probe":{}}})",
      index.table.capacity, index.rebuilds, report.unique, report.duplicate, report.overflow, report.invalid,
      report.total_probes, report.longest_probe);
}

}  // namespace

void join(const ArrayJob& job) {
  if (job.args.right_paths.empty())
    throw usage_error("`right` is missing", "hrxdb-column join WANTED `right` KEYS");
  for (const std::size_t given : {job.args.value_paths.size(), job.args.first_rows.size()}) {
    if (given == 0 || given == job.args.right_paths.size()) continue;
    throw usage_error("`values` or `first_row` must come once for each `right`");
  }
  Parallel parallel{job.args.device.threads};
  std::array sides{read_side(job.args.paths), read_side(job.args.right_paths)};
  const auto has_integers = [](const KeyFile& batch) { return batch.integers.has_value(); };
  const bool has_strings =
      std::ranges::none_of(sides[0], has_integers) && std::ranges::none_of(sides[1], has_integers);
  for (auto& side : sides) {
    for (KeyFile& batch : side) batch.encode(parallel, !has_strings);
  }
  const RightSide right{job, parallel, std::move(sides[1]), has_strings};
  if (const std::uint64_t repeats = right.index().report.duplicate; repeats != 0) {
    warn(job.control.warn,
         fmt::format("{} of the right keys repeat an earlier one, which takes their matches", repeats));
  }

  std::vector<std::uint64_t> left_rows;
  std::vector<std::uint64_t> right_rows;
  std::string counts;
  for (const KeyFile& batch : sides[0]) {
    const backend::Chain::Scope scope{job.chain};
    const Array found =
        job.chain.view(job.chain.probe(right.index().table, job.chain.put(batch.keys())).rows);
    const std::size_t before = left_rows.size();
    for (std::uint64_t i = 0; i < found.size; ++i) {
      std::uint64_t row = found.integer(i);
      if (row != kNoRow && has_strings) row = right.confirm(batch.strings[i], row);
      if (row == kNoRow) continue;
      left_rows.push_back(batch.first_row + i);
      right_rows.push_back(row);
    }
    append_json_string(counts += counts.empty() ? R"({"file":)" : R"(,{"file":)", batch.name);
    counts += fmt::format(R"(,"keys":{},"matches":{}}})", found.size, left_rows.size() - before);
  }
  job.output.write(kernels::array_of(left_rows), right.results(right_rows).array);
  job.stats = fmt::format(R"({{"device":"{}","table":{},"batches":[{}]}})", job.device,
                          describe(right.index()), counts);
}

}  // namespace hrxdb::arrays
