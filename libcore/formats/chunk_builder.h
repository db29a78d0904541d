// Collects rows one by one into chunks of FP32, for readers whose rows can be bad.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "formats/reader.h"

namespace hrxdb {

//   std::optional<Chunk> next() override {
//     while (!builder_.full() && parse_one_row()) {}
//     return builder_.take();
//   }
class ChunkBuilder {
 public:
  // Unless options.dims is set, the first good row sets the dimension. `name` is for messages.
  ChunkBuilder(std::string name, const ReadOptions& options)
      : name_{std::move(name)}, dims_{options.dims}, skip_bad_{options.skip_bad} {}

  // A row of the wrong length is added as a bad one. Lines count from 1; 0 is for formats without them.
  void add(std::span<const float> values, std::string_view id = {}, std::uint64_t line = 0);
  void add_bad(std::string reason, std::string_view id = {}, std::uint64_t line = 0);
  // The next of the kept fields of the row just added.
  void keep(const Datum& datum) { kept_.push_back(datum); }

  // Rows before the dimension is known are bad. They wait for it only if they are to be skipped.
  [[nodiscard]] bool full() const {
    const std::size_t bytes = values_.size() * sizeof(float) + kept_.text_bytes();
    return !taken_ && (dims_ == 0 ? rows_ > 0 && !skip_bad_ : bytes >= kChunkBytes);
  }
  // The rows added since the last call, if any. They are valid until the next one is added.
  std::optional<Chunk> take();

  [[nodiscard]] std::uint32_t dims() const { return dims_; }
  // How many rows have been added in all.
  [[nodiscard]] std::uint64_t rows() const { return first_row_ + rows_; }

 private:
  void start_row(std::string_view id, std::uint64_t line);

  std::string name_;
  std::uint32_t dims_;
  bool skip_bad_;
  std::uint64_t first_row_ = 0;
  std::size_t rows_ = 0;
  bool taken_ = false;
  std::vector<float> values_;
  IdList ids_;
  DatumList kept_;
  std::vector<BadRow> bad_;
  std::vector<std::uint64_t> lines_;
};

}  // namespace hrxdb
