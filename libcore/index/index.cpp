// Implements Index: the steps of building, opening and searching that all types of index share.
#include "hrxdb/index.h"

#include <array>
#include <filesystem>
#include <utility>

#include "base/errors.h"
#include "base/names.h"
#include "base/stopwatch.h"
#include "index/index_type.h"
#include "search/placement.h"
#include "search/searcher_impl.h"
#include "store/corpus_impl.h"
#include "store/rows_checksum.h"

namespace hrxdb {
namespace {

backend::RowStats collect_row_stats(const Corpus& corpus, const DeviceOptions& device) {
  const backend::RowStats row_stats =
      place(corpus, {.device = "cpu", .threads = device.threads}).engine->row_stats();
  if (row_stats.bad_rows > 0 && !corpus.impl().skip_bad) {
    throw corpus.impl().bad_row_error(row_stats.first_bad_row, "the index");
  }
  return row_stats;
}

// A flat index is quicker, but a GPU must hold at least the rows' 8-bit sketch. The device has no say in an
// index's bytes, so this goes by what a GPU of 80 GB can hold.
IndexType suitable_type(const Corpus& corpus, const IndexOptions& options) {
  constexpr std::uint64_t kMostFlatValues = std::uint64_t{3} << 34;
  if (options.type != IndexType::kAuto) return options.type;
  return options.code_bytes == 0 && corpus.rows() * corpus.dims() <= kMostFlatValues ? IndexType::kIvfFlat
                                                                                     : IndexType::kIvfPq;
}

}  // namespace

std::string index::build_file(const Corpus& corpus, const std::string& path, IndexOptions options,
                              const DeviceOptions& device,
                              const std::function<void(const Index&)>& before_commit) {
  corpus.impl().refuse_documents("an index");
  if (options.metric == Metric::kMaxSim)
    throw usage_error("there is no index for the maxsim metric", "its search is exact, and needs none");
  options.type = suitable_type(corpus, options);
  const index::Type& type = index::type_of(options.type);
  if (corpus.rows() == 0) throw data_error(corpus.name() + " has no rows, but an index needs at least one");
  for (const Segment& segment : corpus.impl().segments) {
    std::error_code missing;
    if (!std::filesystem::equivalent(segment.name, path, missing)) continue;
    throw usage_error(path + ": the index would replace a file of its corpus", "give it another name");
  }
  hrx::ContainerWriter writer{path, hrx::kIndexFile};
  const backend::RowStats row_stats = collect_row_stats(corpus, device);
  const index::Manifest manifest{.type = hrx::PaddedText<16>::of(type.name),
                                 .metric = hrx::PaddedText<16>::of(name_of(options.metric)),
                                 .seed = options.seed,
                                 .fingerprint = index::fingerprint_of(corpus),
                                 .first_bad_row = row_stats.bad_rows > 0 ? row_stats.first_bad_row : 0,
                                 .zero_rows = row_stats.zero_rows,
                                 .rows_checksum = index::checksum_of(corpus, device.threads)};
  writer.write_section(index::kManifestSection, std::array{manifest});
  std::string device_name = type.build(corpus, options, device, writer);
  writer.write_section(hrx::kRowsChecksum, std::array{rows_checksum(corpus, device.threads)},
                       hrx::Need::kSkippable);
  writer.finish(corpus.rows(), corpus.dims(), corpus.dtype(), row_stats.bad_rows);
  if (before_commit) before_commit(Index::open(writer.unpublished_path()));
  writer.commit();
  return device_name;
}

void Index::build(const Corpus& corpus, const std::string& path, const IndexOptions& options,
                  const DeviceOptions& device) {
  index::build_file(corpus, path, options, device);
}

Index Index::open(const std::string& path) {
  Input input{path};
  return Index{std::make_shared<const Impl>(Impl{index::File{input}})};
}

IndexType Index::type() const { return impl_->file.type().type; }
Metric Index::metric() const { return impl_->file.metric(); }

void Index::verify_corpus(const Corpus& corpus, unsigned threads) const {
  corpus.impl().refuse_documents("an index");
  impl_->file.expect_corpus(corpus, threads);
  for (const Segment& segment : corpus.impl().segments) {
    if (segment.values.file != nullptr) segment.values.file->check_all(threads);
  }
}

Searcher Index::searcher(Corpus corpus, Effort effort, const DeviceOptions& device) const {
  corpus.impl().refuse_documents("an index");
  impl_->file.expect_corpus(corpus, device.threads);
  return index::make_searcher(impl_->file, std::move(corpus), effort, device);
}

Searcher index::make_searcher(const File& file, Corpus corpus, Effort effort, const DeviceOptions& device) {
  const Stopwatch watch;
  file.mapping()->check_all(device.threads);
  std::unique_ptr<index::IndexEngine> engine = file.type().make_engine(file, corpus, device);
  engine->set_effort(effort);
  Placement placement{.device = engine->device()};
  placement.engine = std::move(engine);
  Searcher searcher = searcher_around(std::move(corpus), std::move(placement), device);
  searcher.impl().set_approximate();
  searcher.impl().stats.seconds["start"] = watch.seconds();
  return searcher;
}

void set_effort(Searcher& searcher, Effort effort) {
  auto* engine = dynamic_cast<index::IndexEngine*>(searcher.impl().engine.get());
  if (engine == nullptr) throw usage_error("only a searcher that an index made has an effort to set");
  engine->set_effort(effort);
}

}  // namespace hrxdb
