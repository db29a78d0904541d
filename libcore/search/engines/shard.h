// A run of a corpus's rows with an engine of its own, which numbers them from 0.
#pragma once

#include <memory>
#include <utility>

#include "backend/engine.h"

namespace hrxdb::engines {

class Shard {
 public:
  Shard(RowRange rows, std::unique_ptr<backend::Engine> engine) : rows_{rows}, engine_{std::move(engine)} {}

  [[nodiscard]] RowRange rows() const { return rows_; }
  [[nodiscard]] backend::Engine& engine() const { return *engine_; }

  // The batch as the engine takes it.
  backend::Batch localise(backend::Batch batch);

 private:
  RowRange rows_;
  std::unique_ptr<backend::Engine> engine_;
  // An engine prepares a set once, so it is given the same one for as long as the batch's stays the same.
  RowSet excluded_;
  RowSet local_excluded_;
};

}  // namespace hrxdb::engines
