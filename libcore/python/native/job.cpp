// Implements job.h.
#include "python/native/job.h"

#include <mutex>
#include <utility>

namespace hrxdb::python {

void Job::take_index() {
  if (const auto given = keywords.take("index")) options.index = loaded->open_index(given->path());
  if (const auto given = keywords.take("probes")) options.effort.probes = given->count_or_all(UINT32_MAX);
  if (const auto given = keywords.take("rerank")) options.effort.rerank = given->count_or_all();
  if (const auto given = keywords.take("recall")) {
    options.recall = given->number();
    if (options.recall <= 0 || options.recall > 1) given->refuse_value("a number above 0 and up to 1");
    options.on_recall = [this](const RecallReport& report) { recall = report; };
  }
}

void Job::run(const std::function<SearchStats(const Corpus&, const JobControl&)>& work) {
  keywords.finish();
  std::mutex mutex;
  std::vector<std::shared_ptr<void>> kept;
  JobControl control = call.control();
  control.keep = [&](std::shared_ptr<void> resources) {
    const std::scoped_lock lock{mutex};
    kept.push_back(std::move(resources));
  };
  SearchStats stats;
  call.run_in_thread([&] {
    options.filter = filter.resolve(loaded->corpus, control.warn);
    stats = work(loaded->corpus, control);
  });
  if (stats.device.empty()) return;
  loaded->note_device(stats.device);
  loaded->of_last_job = std::move(kept);
}

}  // namespace hrxdb::python
