// Places the parts of an IVF index on a device: its centroids, its lists, and the rows for exact scoring.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "backend/list_scanner.h"
#include "hrxdb/corpus.h"

namespace hrxdb {

struct ListEngines {
  std::string device;
  std::unique_ptr<backend::Engine> exact;  // Over the corpus. On the CPU if the GPU has no room for the rows.
  std::unique_ptr<backend::ListScanner> lists;  // Always returns exact hits, and may call `exact` to do so.
  std::unique_ptr<backend::Engine> centroids;   // Null if `lists` chooses its own.
};

// The arrays of `lists` must outlive the engines. If a GPU is chosen, `before_gpu` is called before the
// lists are uploaded.
ListEngines place_lists(const Corpus& corpus, const backend::InvertedLists& lists,
                        const DeviceOptions& options, const std::function<void()>& before_gpu);

}  // namespace hrxdb
