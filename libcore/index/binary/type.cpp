// Builds, describes and opens a binary index, and defines its entry in the table of index types.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "backend/segments.h"
#include "base/axis.h"
#include "base/errors.h"
#include "base/thread_pool.h"
#include "index/binary/sections.h"
#include "index/binary/sign_encoder.h"
#include "kernels/contract/bits.h"
#include "kernels/cpu/sketch_encoder.h"
#include "store/corpus_impl.h"

namespace hrxdb::index::binary {
namespace {

// Shorter codes rank too poorly, however few the dimensions.
constexpr std::uint32_t kLeastDefaultCodeBytes = 32;
constexpr std::size_t kBlockBytes = 32 << 20;
constexpr std::size_t kTaskRows = 512;  // A multiple of 64, so that no two tasks share a word of the bitmap.

std::uint32_t choose_code_bytes(const Corpus& corpus, const IndexOptions& options) {
  if (options.metric == Metric::kHamming) {
    throw usage_error("an index of type binary makes bits of floats, so it does not take the hamming metric",
                      "packed bits need no index: search them with `metric` hamming");
  }
  if (options.lists != 0) throw usage_error("an index of type binary has no lists");
  if (options.code_bytes == 0) {
    return std::max(kLeastDefaultCodeBytes, kernels::round_up(corpus.dims(), 64U) / 8);
  }
  if (is_code_size(options.code_bytes)) return options.code_bytes;
  throw usage_error(
      fmt::format("codes of {} bytes are asked for, but sign codes take a multiple of 8 up to {}",
                  options.code_bytes, kMaxCodeBytes));
}

// Encodes the corpus a block at a time.
class BinaryBuilder {
 public:
  BinaryBuilder(const Corpus& corpus, const IndexOptions& options, unsigned threads)
      : options_{options},
        code_bytes_{choose_code_bytes(corpus, options)},
        rows_{corpus.rows()},
        record_bytes_{sketch_record_bytes(corpus.dims())},
        blocks_{corpus.impl().blocks()},
        axis_{find_axis(blocks_, corpus.dims())},
        parallel_{threads} {}

  void write(hrx::ContainerWriter& writer) {
    writer.write_section(kShape, std::array{BinaryShape{code_bytes_}});
    writer.write_section(kAxis, axis_);
    writer.begin_section(kSketch, hrx::Need::kRequired);
    SpillBuffer& unscored = writer.add_section(kUnscored, hrx::Need::kRequired);
    for (std::uint32_t begin = 0; begin < code_bytes_; begin = tiers_.back().end) {
      SpillBuffer& spill = writer.add_section(tier_section(tiers_.size()), hrx::Need::kRequired);
      tiers_.push_back({begin, kernels::tier_end(begin, code_bytes_), &spill});
    }

    const std::size_t block_rows = kernels::round_up(kBlockBytes / (record_bytes_ + code_bytes_), kTaskRows);
    for (std::uint64_t first = 0; first < rows_; first += block_rows) {
      const std::size_t count = std::min<std::uint64_t>(block_rows, rows_ - first);
      encode_block(first, count);
      writer.write(records_.data(), records_.size());
      unscored.write(unscored_.data(), std::span{unscored_}.size_bytes());
      for (const TierOutput& tier : tiers_) tier.spill->write(tier.block.data(), tier.block.size());
      if (options_.on_rows) options_.on_rows(count);
    }
  }

 private:
  struct TierOutput {
    std::uint32_t begin;
    std::uint32_t end;
    SpillBuffer* spill;
    std::vector<std::uint8_t> block;
  };

  void encode_block(std::uint64_t first, std::size_t count) {
    records_.resize(count * record_bytes_);
    unscored_.assign(kernels::ceil_div<std::size_t>(count, 64), 0);
    for (TierOutput& tier : tiers_) tier.block.resize(count * (tier.end - tier.begin));

    parallel_.for_each_slice(count, kTaskRows, [&](Slice slice, unsigned) {
      SignEncoder signs{kernels_, axis_, options_.seed, code_bytes_};
      kernels::cpu::SketchEncoder sketches{kernels_, axis_};
      for (std::size_t i = slice.begin; i < slice.end; ++i) {
        const RowBlock row = segments_.tile_at(first + i, 1).values;
        store_code(i, signs.encode(row, 0));
        std::int8_t* record = &records_[i * record_bytes_];
        const kernels::SketchRow sketch_row = sketches.encode_alone(row, 0, record + sizeof sketch_row);
        std::memcpy(record, &sketch_row, sizeof sketch_row);
        const bool scored = kernels::is_cosine(options_.metric) ? sketch_row.norm > 0 : sketch_row.norm >= 0;
        if (!scored) unscored_[i / 64] |= std::uint64_t{1} << i % 64;
      }
    });
  }

  void store_code(std::size_t index, std::span<const std::uint8_t> code) {
    for (TierOutput& tier : tiers_) {
      const std::size_t bytes = tier.end - tier.begin;
      std::ranges::copy(code.subspan(tier.begin, bytes), &tier.block[index * bytes]);
    }
  }

  const IndexOptions& options_;
  const std::uint32_t code_bytes_;
  const std::uint64_t rows_;
  const std::size_t record_bytes_;
  const std::vector<RowBlock> blocks_;
  const backend::Segments segments_{blocks_};
  const std::vector<float> axis_;
  const kernels::cpu::Kernels& kernels_ = *kernels::cpu::supported_kernels().front();
  Parallel parallel_;

  std::vector<TierOutput> tiers_;
  std::vector<std::int8_t> records_;
  std::vector<std::uint64_t> unscored_;
};

std::string build(const Corpus& corpus, const IndexOptions& options, const DeviceOptions& device,
                  hrx::ContainerWriter& writer) {
  BinaryBuilder{corpus, options, device.threads}.write(writer);
  return "cpu";
}

bool knows(std::string_view section) {
  return section == kShape || section == kAxis || section == kSketch || section == kUnscored ||
         section.starts_with(kTierPrefix);
}

Parameters describe(const File& file) {
  const BinarySections sections{file};
  return {{"code_bytes", sections.codes.dims},
          {"tiers", 1 + sections.codes.later_tiers.size()},
          {"rerank", default_rerank(file.rows(), SearchOptions{}.k)}};
}

}  // namespace

BinarySections::BinarySections(const File& file) : axis{file.array<float>(kAxis, file.dims())} {
  const auto record = static_cast<std::uint32_t>(sketch_record_bytes(file.dims()));
  const std::span records = file.array<std::byte>(kSketch, saturating_multiply(file.rows(), record));
  sketch = {records.data(), file.rows(), record, DType::kI8, record};
  unscored = file.array<std::uint64_t>(kUnscored, kernels::ceil_div<std::uint64_t>(file.rows(), 64));
  for (const std::string_view section : {kShape, kAxis, kUnscored}) file.verify(section);
  const std::uint64_t code_bytes = file.array<BinaryShape>(kShape, 1).front().code_bytes;
  if (!is_code_size(code_bytes)) throw file.damaged(fmt::format("no sign code has {} bytes", code_bytes));
  if (!is_axis(axis)) throw file.damaged("the axis does not have a length of 1");

  codes = {.rows = file.rows(), .dims = static_cast<std::uint32_t>(code_bytes), .owner = file.mapping()};
  for (std::uint32_t begin = 0, tier = 0; begin < codes.dims; ++tier) {
    const std::uint32_t bytes = kernels::tier_end(begin, codes.dims) - begin;
    const std::span values =
        file.array<std::byte>(tier_section(tier), saturating_multiply(codes.rows, bytes));
    (tier == 0 ? codes.segments : codes.later_tiers)
        .push_back({values.data(), codes.rows, bytes, DType::kU8, bytes, file.mapping().get()});
    begin += bytes;
  }
}

const Type kType{IndexType::kBinary, "binary", false, true, knows, build, describe, make_engine};

}  // namespace hrxdb::index::binary
