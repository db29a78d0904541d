// The steps that every job on an OpenCorpus takes: read the keywords, run without the GIL, keep what is
// loaded.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "python/native/open_corpus.h"
#include "python/native/options.h"

namespace hrxdb::python {

struct Job {
  Job(OpenCorpus& corpus, const nb::dict& given)
      : loaded{corpus.loaded()},
        keywords{given},
        call{keywords, loaded->warnings},
        filter{keywords, loaded->corpus.rows()},
        options{.device = corpus.device(*loaded)} {}

  // `index`, `recall`, `probes` and `rerank`.
  void take_index();
  // Call it once every keyword has been taken.
  void run(const std::function<SearchStats(const Corpus& corpus, const JobControl& control)>& work);

  const std::shared_ptr<Loaded> loaded;
  Keywords keywords;
  Call call;
  const Filter filter;
  JobOptions options;
  std::optional<RecallReport> recall;
};

}  // namespace hrxdb::python
