// What each type of index supplies. The manifest, the fingerprint and the rules of a search are common.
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
  // Which parts of an Effort mean anything. With all of each, a search is exact.
  bool has_probes;
  bool has_rerank;

  bool (*knows)(std::string_view section);
  // Writes the type's own sections. The corpus has rows, of which some may be bad or zero. Throws a usage
  // error for options that the type cannot honour. Returns the name of the device that did the work.
  std::string (*build)(const Corpus& corpus, const IndexOptions& options, const DeviceOptions& device,
                       hrx::ContainerWriter& writer);
  // Throws if the sections do not fit together.
  Parameters (*describe)(const File& file);
  // The corpus is the index's own. The engine may keep a copy of `file`, which shares the mapping.
  std::unique_ptr<IndexEngine> (*make_engine)(const File& file, const Corpus& corpus,
                                              const DeviceOptions& device);
};

std::span<const Type* const> all_types();
// Null if there is none of that name.
const Type* find_type(std::string_view name);
const Type& type_of(IndexType type);

// Index::build, which also returns the name of the device. `before_commit` is given the finished index, and
// may throw to keep it from appearing.
std::string build_file(const Corpus& corpus, const std::string& path, const IndexOptions& options,
                       const DeviceOptions& device,
                       const std::function<void(const Index&)>& before_commit = {});

}  // namespace hrxdb::index
