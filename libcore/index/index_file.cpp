#include "index/index_file.h"

#include <fmt/core.h>

#include "base/errors.h"
#include "base/names.h"
#include "index/fingerprint.h"
#include "index/index_type.h"
#include "store/rows_checksum.h"

namespace hrxdb::index {
namespace {

constexpr const char* kMismatchHint =
    "name the files that it was built from, in the same order, or run hrxdb-index again";

}  // namespace

bool is_index(Input& input) {
  return input.starts_with(hrx::kIndexFile.magic) ||
         (input.suffix() == hrx::kIndexFile.suffix && !input.starts_with(hrx::kCorpusFile.magic));
}

File::File(Input& input)
    : Container{input, hrx::kIndexFile}, manifest_{array<Manifest>(kManifestSection, 1).front()} {
  verify(kManifestSection);
  type_ = find_type(manifest_.type.view());
  if (type_ == nullptr) throw too_new(fmt::format("an index of type '{}'", manifest_.type.view()));
  const auto metric = parse_metric(manifest_.metric.view());
  if (!metric) throw too_new(fmt::format("the metric '{}'", manifest_.metric.view()));
  metric_ = *metric;
  expect_known(
      [&](std::string_view section) { return section == kManifestSection || type_->knows(section); });

  const bool bad_row_exists = header().bad_rows == 0 || manifest_.first_bad_row < rows();
  if (rows() == 0 || dims() == 0 || dims() > kMaxDims || !bad_row_exists) {
    throw damaged("no corpus has the header's shape");
  }
}

const std::byte* File::sized(std::string_view section, std::uint64_t bytes) const {
  const auto found = find(section);
  if (!found) throw damaged(fmt::format("section '{}' is missing", section));
  if (found->size() != bytes) {
    throw damaged(
        fmt::format("section '{}' has {} bytes, but {} are expected", section, found->size(), bytes));
  }
  return found->data();
}

void File::expect_corpus(const Corpus& corpus, unsigned threads) const {
  if (corpus.rows() != rows() || corpus.dims() != dims()) {
    throw data_error(fmt::format("{}: the index is of {} rows of {} values, but the corpus has {} of {}",
                                 name(), rows(), dims(), corpus.rows(), corpus.dims()),
                     kMismatchHint);
  }
  verify(hrx::kRowsChecksum);
  const bool is_same = find(hrx::kRowsChecksum) ? array<std::uint64_t>(hrx::kRowsChecksum, 1).front() ==
                                                      rows_checksum(corpus, threads)
                                                : manifest_.rows_checksum == checksum_of(corpus, threads);
  if (is_same) return;
  throw data_error(name() + ": the index is of other values than the corpus has", kMismatchHint);
}

}  // namespace hrxdb::index
