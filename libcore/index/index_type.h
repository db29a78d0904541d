// The table entry that each type of index supplies. The manifest, the checksums of the corpus and the rules
// of a search are shared by all types.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "formats/hrx/container_writer.h"
#include "hrxdb/index.h"
#include "index/index_engine.h"
#include "index/index_file.h"

namespace hrxdb::index {

// Numbers that describe an index, by their names in JSON.
using Parameters = std::vector<std::pair<std::string, std::uint64_t>>;

struct Type {
  IndexType type;
  std::string_view name;
  // Which members of Effort this type uses. With each at its maximum, a search is exact.
  bool has_probes;
  bool has_rerank;

  // Whether a section with this name belongs to this type.
  bool (*knows)(std::string_view section);
  // Writes the type's own sections. The corpus has rows, of which some may be bad or zero. Throws a usage
  // error for options that the type cannot honour. Returns the name of the device that did the work.
  std::string (*build)(const Corpus& corpus, const IndexOptions& options, const DeviceOptions& device,
                       hrx::ContainerWriter& writer);
  // Throws if the sections are inconsistent.
  Parameters (*describe)(const File& file);
  // `corpus` has been checked against the index. The engine may keep a copy of `file`, which shares the
  // mapping.
  std::unique_ptr<IndexEngine> (*make_engine)(const File& file, const Corpus& corpus,
                                              const DeviceOptions& device);
};

std::span<const Type* const> all_types();
// Null if there is none of that name.
const Type* find_type(std::string_view name);
const Type& type_of(IndexType type);

// Like Index::build, but also returns the name of the device. `before_commit` is given the finished index,
// and may throw to keep the file from appearing.
std::string build_file(const Corpus& corpus, const std::string& path, IndexOptions options,
                       const DeviceOptions& device,
                       const std::function<void(const Index&)>& before_commit = {});

// Index::searcher(), for a corpus that File::expect_corpus() has passed.
Searcher make_searcher(const File& file, Corpus corpus, Effort effort, const DeviceOptions& device);

}  // namespace hrxdb::index
