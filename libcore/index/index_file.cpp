// Opens and validates an .hrxi file, checks that it matches a corpus, and lists the types of index.
#include "index/index_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <vector>

#include "base/checksum.h"
#include "base/errors.h"
#include "base/names.h"
#include "base/thread_pool.h"
#include "index/binary/sections.h"
#include "index/index_type.h"
#include "index/ivf/sections.h"
#include "kernels/contract/portable.h"
#include "store/rows_checksum.h"

namespace hrxdb::index {
namespace {

constexpr const char* kMismatchHint =
    "name the files that it was built from, in the same order, or run hrxdb-index again";

// Both are part of the file format.
constexpr std::uint64_t kRuns = 64;
constexpr std::uint64_t kRunValues = 1 << 15;

constexpr std::size_t kTaskRuns = 16;

std::uint64_t run_rows_of(const Corpus& corpus) {
  return std::max<std::uint64_t>(kRunValues / std::max(corpus.dims(), 1U), 1);
}

void add_rows(Checksum& checksum, const Corpus& corpus, std::uint64_t first, std::uint64_t count) {
  std::vector<float> values(corpus.dims());
  for (std::uint64_t row = first; row < first + count; ++row) {
    corpus.gather({&row, 1}, values);
    checksum.add(values.data(), values.size() * sizeof(float));
  }
}

constexpr std::array kTypes{&ivf::kPqType, &ivf::kFlatType, &binary::kType};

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
                     corpus.rows() == rows()
                         ? "give the same `prefix` to build an index and to search with it"
                         : kMismatchHint);
  }
  verify(hrx::kRowsChecksum);
  const bool is_same = find(hrx::kRowsChecksum) ? array<std::uint64_t>(hrx::kRowsChecksum, 1).front() ==
                                                      rows_checksum(corpus, threads)
                                                : manifest_.rows_checksum == checksum_of(corpus, threads);
  if (is_same) return;
  throw data_error(name() + ": the index is of other values than the corpus has", kMismatchHint);
}

std::uint64_t fingerprint_of(const Corpus& corpus) {
  Checksum checksum;
  const std::uint64_t run_rows = run_rows_of(corpus);
  if (corpus.rows() <= kRuns * run_rows) {
    add_rows(checksum, corpus, 0, corpus.rows());
  } else {
    for (std::uint64_t run = 0; run < kRuns; ++run) {
      add_rows(checksum, corpus, run * (corpus.rows() - run_rows) / (kRuns - 1), run_rows);
    }
  }
  return checksum.value();
}

std::uint64_t checksum_of(const Corpus& corpus, unsigned threads) {
  const std::uint64_t run_rows = run_rows_of(corpus);
  std::vector<std::uint64_t> runs(kernels::ceil_div(corpus.rows(), run_rows));
  Parallel{threads}.for_each(runs.size(), kTaskRuns, [&](std::size_t run, unsigned) {
    Checksum checksum;
    add_rows(checksum, corpus, run * run_rows, std::min(run_rows, corpus.rows() - run * run_rows));
    runs[run] = checksum.value();
  });
  return Checksum{}.add(runs.data(), runs.size() * sizeof runs[0]).value();
}

std::span<const Type* const> all_types() { return kTypes; }

const Type* find_type(std::string_view name) {
  const auto* found = std::ranges::find(kTypes, name, &Type::name);
  return found == kTypes.end() ? nullptr : *found;
}

const Type& type_of(IndexType type) {
  const auto* found = std::ranges::find(kTypes, type, &Type::type);
  if (found == kTypes.end()) throw usage_error("there is no such type of index");
  return **found;
}

}  // namespace hrxdb::index
