// Stops calls into the library in the middle, for a program that must answer its user at once.
#pragma once

#include <functional>

#include "hrxdb/export.h"

namespace hrxdb {

// While one of these lives, the calls that its thread makes poll `is_cancelled` as they read files and
// compute on the CPU, and between the batches of a GPU. Once that returns true, they throw an Error of the
// kind kCancelled. Corpora and searchers remain usable. Several threads may poll at once, so keep it cheap.
class HRXDB_API CancelScope {
 public:
  explicit CancelScope(std::function<bool()> is_cancelled);
  CancelScope(const CancelScope&) = delete;
  CancelScope& operator=(const CancelScope&) = delete;
  ~CancelScope();

 private:
  std::function<bool()> is_cancelled_;
  const std::function<bool()>* outer_;
};

}  // namespace hrxdb
