// Approximate search. An index picks candidates, so a search may miss rows; the scores are still exact.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "hrxdb/corpus.h"
#include "hrxdb/export.h"
#include "hrxdb/searcher.h"
#include "hrxdb/types.h"

namespace hrxdb {

// kAuto is only for building. It is kIvfFlat, unless the corpus is very large or `code_bytes` is given.
enum class IndexType : std::uint8_t { kIvfPq, kIvfFlat, kBinary, kAuto };

// The corpus and these fix every byte of an index, on any device.
struct IndexOptions {
  IndexType type = IndexType::kAuto;
  Metric metric = Metric::kCosine;
  std::uint64_t seed = 0;
  // 0 stands for a value that suits the corpus. A type that has no use for one refuses any other.
  std::uint32_t lists = 0;
  std::uint32_t code_bytes = 0;  // For each row.
  // Told how many more rows are done. Calls may come from any thread, but never two at once.
  std::function<void(std::size_t rows)> on_rows;
};

// How hard a search tries. 0 stands for the index's default, and a number too large for all there are.
struct Effort {
  std::uint32_t probes = 0;  // The lists that a query scans.
  std::uint64_t rerank = 0;  // The candidates that get an exact score; never fewer than k.

  bool operator==(const Effort&) const = default;
};

// An .hrxi file. Immutable; a copy shares the file, on any thread.
class HRXDB_API Index {
 public:
  // The file appears whole or not at all.
  static void build(const Corpus& corpus, const std::string& path, const IndexOptions& options = {},
                    const DeviceOptions& device = {});
  static Index open(const std::string& path);

  [[nodiscard]] IndexType type() const;
  // A search takes this metric, or one that ranks rows alike, as l2sq does for l2.
  [[nodiscard]] Metric metric() const;

  // Reads every row, and throws unless the index was built from just these.
  void verify_corpus(const Corpus& corpus, unsigned threads = 0) const;

  // Refuses a corpus with any other value. That takes a reading of the rows, unless they are one .hrx file.
  [[nodiscard]] Searcher searcher(Corpus corpus, Effort effort = {}, const DeviceOptions& device = {}) const;

  // For the library's own layers.
  struct Impl;
  [[nodiscard]] const Impl& impl() const { return *impl_; }

 private:
  explicit Index(std::shared_ptr<const Impl> impl) : impl_{std::move(impl)} {}

  std::shared_ptr<const Impl> impl_;
};

// For the later searches of a searcher that an index made.
HRXDB_API void set_effort(Searcher& searcher, Effort effort);

}  // namespace hrxdb
