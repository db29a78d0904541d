// Ties a searcher to a job's checkpoint, for as long as the job runs.
#pragma once

#include "jobs/resume/checkpoint.h"
#include "jobs/resume/journal_folder.h"
#include "search/searcher_impl.h"

namespace hrxdb::jobs {

class Resumable {
 public:
  Resumable(Searcher& searcher, const Checkpoint& checkpoint) : searcher_{searcher.impl()} {
    searcher_.journal = checkpoint.journal();
  }
  Resumable(const Resumable&) = delete;
  Resumable& operator=(const Resumable&) = delete;
  ~Resumable() { searcher_.journal = nullptr; }

  // Then a long batch loses no more work than a short one.
  [[nodiscard]] bool saves_within_batches() const {
    return searcher_.engine && searcher_.engine->is_streamed();
  }

 private:
  Searcher::Impl& searcher_;
};

}  // namespace hrxdb::jobs
