// The jobs whose records become plain arrays: pairs, matches, duplicates, components and clusters. A row that
// takes no part gets -1 or NaN.
#include "python/native/jobs.h"

#include <cmath>
#include <utility>

#include "python/native/arrays.h"
#include "python/native/job.h"

namespace hrxdb::python {
namespace {

constexpr std::uint32_t kMaxCentroids = 1 << 24;

void take_join_options(Job& job, OpenCorpus* against) {
  take_scoring(job.keywords, job.options);
  job.take_index();
  if (against != nullptr) job.options.against = against->loaded()->corpus;
}

}  // namespace

nb::tuple pairs(OpenCorpus& corpus, OpenCorpus* against, const nb::dict& given) {
  Job job{corpus, given};
  take_join_options(job, against);
  std::vector<std::uint64_t> a;
  std::vector<std::uint64_t> b;
  std::vector<float> scores;
  CallbackSink<PairRecord> out{[&](const PairRecord& pair) {
    a.push_back(pair.a);
    b.push_back(pair.b);
    scores.push_back(pair.score);
  }};
  job.run([&](const Corpus& rows, const JobControl& control) {
    return find_pairs(rows, job.options, out, control);
  });
  return nb::make_tuple(to_numpy<std::int64_t>(std::move(a)), to_numpy<std::int64_t>(std::move(b)),
                        to_numpy<float>(std::move(scores)));
}

nb::tuple match(OpenCorpus& corpus, OpenCorpus* against, const nb::dict& given) {
  Job job{corpus, given};
  take_join_options(job, against);
  if (const auto k = job.keywords.take("k")) job.options.k = k->count();
  if (const auto least = job.keywords.take("min_margin"))
    job.options.min_margin = static_cast<float>(least->number());
  std::vector<std::uint64_t> a;
  std::vector<std::uint64_t> b;
  std::vector<float> scores;
  std::vector<float> margins;
  CallbackSink<MatchRecord> out{[&](const MatchRecord& record) {
    a.push_back(record.a);
    b.push_back(record.b);
    scores.push_back(record.score);
    margins.push_back(record.margin);
  }};
  job.run([&](const Corpus& rows, const JobControl& control) {
    return find_matches(rows, job.options, out, control);
  });
  return nb::make_tuple(to_numpy<std::int64_t>(std::move(a)), to_numpy<std::int64_t>(std::move(b)),
                        to_numpy<float>(std::move(scores)), to_numpy<float>(std::move(margins)));
}

nb::tuple dedup(OpenCorpus& corpus, OpenCorpus* against, const nb::dict& given) {
  Job job{corpus, given};
  take_join_options(job, against);
  if (const auto prefer = job.keywords.take("prefer")) job.options.prefer = prefer->text();
  if (const auto kept = job.keywords.take("kept_out")) {
    job.options.kept_path = kept->path();
    corpus.guard_against("`kept_out`", job.options.kept_path);
    if (against != nullptr) against->guard_against("`kept_out`", job.options.kept_path);
  }
  const std::uint64_t count = job.loaded->corpus.rows();
  std::vector<std::uint8_t> keep(count);
  std::vector<std::int64_t> twins(count, -1);
  std::vector<float> scores(count, NAN);
  std::vector<std::uint8_t> is_against(count);
  CallbackSink<DedupRecord> out{[&](const DedupRecord& record) {
    keep.at(record.row) = record.twin ? 0 : 1;
    if (!record.twin) return;
    twins[record.row] = static_cast<std::int64_t>(record.twin->row);
    scores[record.row] = record.twin->score;
    is_against[record.row] = record.is_against ? 1 : 0;
  }};
  job.run([&](const Corpus& rows, const JobControl& control) {
    return deduplicate(rows, job.options, out, control);
  });
  return nb::make_tuple(to_numpy<bool>(std::move(keep)), to_numpy<std::int64_t>(std::move(twins)),
                        to_numpy<float>(std::move(scores)), to_numpy<bool>(std::move(is_against)));
}

nb::object components(OpenCorpus& corpus, const nb::dict& given) {
  Job job{corpus, given};
  take_join_options(job, nullptr);
  std::vector<std::uint64_t> labels(job.loaded->corpus.rows(), UINT64_MAX);
  CallbackSink<ComponentRecord> out{
      [&](const ComponentRecord& record) { labels.at(record.row) = record.component; }};
  job.run([&](const Corpus& rows, const JobControl& control) {
    return find_components(rows, job.options, out, control);
  });
  return to_numpy<std::int64_t>(std::move(labels));
}

nb::tuple kmeans(OpenCorpus& corpus, const nb::dict& given) {
  Job job{corpus, given};
  ClusterOptions options{.device = job.options.device};
  const std::optional<Keyword> k = job.keywords.take("k");
  options.k = k.value_or(Keyword{"k", nb::none()}).count(1, kMaxCentroids);
  if (const auto metric = job.keywords.take("metric"))
    options.is_spherical = metric->choice({"l2", "l2sq", "cosine", "cosine-distance"}) >= 2;
  if (const auto starts = job.keywords.take("starts"))
    options.sample_starts = starts->choice({"kmeans++", "sample"}) == 1;
  if (const auto rounds = job.keywords.take("rounds")) options.rounds = rounds->count(0);
  if (const auto seed = job.keywords.take("seed")) options.seed = seed->count(0, UINT64_MAX);
  std::vector<float> centroids;
  std::vector<std::uint32_t> labels;
  CallbackSink<Clustering> out{[&](const Clustering& clustering) {
    centroids.assign(clustering.centroids.begin(), clustering.centroids.end());
    labels.assign(clustering.labels.begin(), clustering.labels.end());
  }};
  job.run([&](const Corpus& rows, const JobControl& control) {
    options.filter = job.options.filter;
    return hrxdb::kmeans(rows, options, out, control);
  });
  const std::size_t dims = job.loaded->corpus.dims();
  const std::size_t count = centroids.size() / dims;
  return nb::make_tuple(to_numpy<float>(std::move(centroids), {count, dims}),
                        to_numpy<std::int32_t>(std::move(labels)));
}

nb::list ids_of(OpenCorpus& corpus, nb::handle rows) {
  const auto numbers = nb::cast<nb::ndarray<const std::int64_t, nb::ndim<1>, nb::c_contig>>(rows);
  const std::shared_ptr<Loaded> loaded = corpus.loaded();
  std::vector<std::optional<std::string_view>> ids(numbers.size());
  Keywords none{nb::dict{}};
  Call{none, loaded->warnings}.run_here([&] {
    for (std::size_t i = 0; i < ids.size(); ++i) {
      if (numbers(i) >= 0) ids[i] = loaded->corpus.id(numbers(i));
    }
  });
  nb::list list;
  for (const auto& id : ids) id ? list.append(to_str(*id)) : list.append(nb::none());
  return list;
}

}  // namespace hrxdb::python
