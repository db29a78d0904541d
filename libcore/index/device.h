// The device for work that is not an exact search of the corpus.
#pragma once

#include <string>

#include "backend/backend.h"
#include "hrxdb/corpus.h"

namespace hrxdb::index {

struct Device {
  std::string name;
  backend::Backend& backend;
  int ordinal = 0;

  [[nodiscard]] bool is_cpu() const { return name == "cpu"; }
};

// As place() chooses, but nothing is loaded. Of several, the first.
Device choose_device(const Corpus& corpus, const DeviceOptions& options);

// It keeps the corpus alive.
backend::Source source_of(const Corpus& corpus);

}  // namespace hrxdb::index
