// Turns JobOptions::relative_margin into a bound for each query, from the scores of its positives.
#pragma once

#include <memory>

#include "backend/engine.h"
#include "hrxdb/corpus.h"
#include "records/queries/queries.h"

namespace hrxdb {

class MarginRule {
 public:
  // `bounds` are those of the job, which the margin only narrows.
  MarginRule(Corpus corpus, Metric metric, ScoreBounds bounds, float margin)
      : corpus_{std::move(corpus)}, metric_{metric}, bounds_{bounds}, margin_{margin} {}

  // A query gets an error if it has no positive with a score.
  void apply(Queries& queries);

 private:
  Corpus corpus_;
  Metric metric_;
  ScoreBounds bounds_;
  float margin_;
  std::unique_ptr<backend::Engine> engine_;  // On the CPU, whose scores are the same as those of any device.
};

}  // namespace hrxdb
