// Implements options.h.
#include "python/native/options.h"

#include <fmt/core.h>
#include <nanobind/ndarray.h>

#include <cstdlib>

#include "base/errors.h"
#include "base/thread_pool.h"

namespace hrxdb::python {
namespace {

RowSet rows_with_ids(const std::vector<std::string>& ids, const char* option, const Corpus& corpus,
                     const WarningHandler& handler) {
  if (!corpus.has_ids())
    throw usage_error(fmt::format("`{}` needs ids, but {} has none", option, corpus.name()),
                      "give `ids` or `id_field`");
  const IdMatches matches = corpus.match(std::vector<std::string_view>(ids.begin(), ids.end()));
  if (const std::size_t unknown = matches.unknown.size()) {
    warn(handler, fmt::format("`{}`: {} id{} not in {}; the first is \"{}\"", option, unknown,
                              unknown == 1 ? " is" : "s are", corpus.name(), ids[matches.unknown.front()]));
  }
  return {matches.rows, corpus.rows()};
}

}  // namespace

ReadOptions read_options(Keywords& keywords) {
  ReadOptions read;
  if (const auto given = keywords.take("input_format")) read.format = given->text();
  if (const auto given = keywords.take("dims")) read.dims = given->count(1, kMaxDims);
  if (const auto given = keywords.take("dtype"))
    read.dtype = static_cast<DType>(given->choice({"f16", "bf16", "f32", "f64", "u8", "i8"}));
  if (const auto given = keywords.take("vector_field")) read.vector_field = given->text();
  if (const auto given = keywords.take("id_field")) read.id_field = given->text();
  if (const auto given = keywords.take("header")) read.has_header = given->flag();
  if (const auto given = keywords.take("file_order"))
    read.order = static_cast<FileOrder>(1 + given->choice({"given", "natural", "alphabetical"}));
  if (const auto given = keywords.take("prefix")) read.prefix = given->count(1, kMaxDims);
  if (const auto given = keywords.take("skip_bad")) read.skip_bad = given->flag();
  if (const auto given = keywords.take("documents")) read.documents = given->flag();
  if (const auto given = keywords.take("lengths")) read.lengths_path = given->path();
  return read;
}

DeviceOptions device_options(Keywords& keywords) {
  DeviceOptions device;
  if (const char* inherited = std::getenv("HRXDB_DEVICE"); inherited != nullptr && *inherited != '\0')
    device.device = inherited;
  // PyTorch's devices print as ours are spelt.
  if (const auto given = keywords.take("device")) device.device = to_bytes(nb::str{given->value});
  if (const auto given = keywords.take("threads")) device.threads = given->count(1, kMaxThreads);
  if (const auto given = keywords.take("memory")) device.memory_bytes = given->size();
  if (const auto given = keywords.take("sketch")) {
    const nb::str name{given->value};
    device.sketch = static_cast<Sketch>(Keyword{given->name, name}.choice({"auto", "none", "4", "8"}));
  }
  if (const auto given = keywords.take("schedule")) device.schedule = given->text();
  return device;
}

void take_scoring(Keywords& keywords, JobOptions& options) {
  if (const auto given = keywords.take("metric")) options.metric = given->metric();
  if (const auto given = keywords.take("min_score")) options.min_score = static_cast<float>(given->number());
  if (const auto given = keywords.take("max_score")) options.max_score = static_cast<float>(given->number());
}

std::vector<std::uint64_t> row_list(const Keyword& keyword, std::uint64_t corpus_rows) {
  using Numbers = nb::ndarray<const std::uint64_t, nb::ndim<1>, nb::c_contig>;
  const auto rows =
      nb::cast<Numbers>(nb::module_::import_("hrxdb._inputs")
                            .attr("row_numbers")(keyword.value, to_str(keyword.name), corpus_rows));
  return {rows.data(), rows.data() + rows.size()};
}

std::vector<std::string> id_list(const Keyword& keyword) {
  std::vector<std::string> ids;
  const nb::object list =
      nb::module_::import_("hrxdb._inputs").attr("id_strings")(keyword.value, to_str(keyword.name));
  for (const nb::handle id : list) ids.push_back(to_bytes(id));
  return ids;
}

Filter::Filter(Keywords& keywords, std::uint64_t corpus_rows) {
  // Returns a list in memory. One in a file goes to the library.
  const auto take_list = [&](std::string_view name,
                             std::vector<std::string>& files) -> std::optional<Keyword> {
    const std::optional<Keyword> given = keywords.take(name);
    has_lists_ = has_lists_ || given;
    if (!given || !given->is_path()) return given;
    files.push_back(given->path());
    return std::nullopt;
  };
  if (const auto given = keywords.take("where")) filter_.where = given->texts();
  if (const auto given = keywords.take("rows")) filter_.rows = given->range();
  if (const auto given = take_list("exclude_rows", filter_.exclude_rows))
    filter_.excluded = {row_list(*given, corpus_rows), corpus_rows};
  if (const auto given = take_list("only_rows", filter_.only_rows))
    filter_.excluded =
        filter_.excluded | RowSet{row_list(*given, corpus_rows), corpus_rows}.complement(corpus_rows);
  if (const auto given = take_list("exclude_ids", filter_.exclude_ids)) excluded_ids_ = id_list(*given);
  if (const auto given = take_list("only_ids", filter_.only_ids)) only_ids_ = id_list(*given);
}

RowFilter Filter::resolve(const Corpus& corpus, const WarningHandler& warn) const {
  RowFilter filter = filter_;
  if (!excluded_ids_.empty())
    filter.excluded = filter.excluded | rows_with_ids(excluded_ids_, "exclude_ids", corpus, warn);
  if (only_ids_)
    filter.excluded =
        filter.excluded | rows_with_ids(*only_ids_, "only_ids", corpus, warn).complement(corpus.rows());
  return filter;
}

}  // namespace hrxdb::python
