// Opens a corpus from each kind of source, and keeps it usable across fork().
#include "python/native/open_corpus.h"

#include <pthread.h>

#include <deque>
#include <utility>

#include "base/errors.h"
#include "hrxdb/files.h"
#include "python/native/arrays.h"
#include "python/native/options.h"

namespace hrxdb::python {
namespace {

unsigned& process_generation() {
  static unsigned generation = [] {
    ::pthread_atfork(nullptr, nullptr, [] { ++process_generation(); });
    return 0;
  }();
  return generation;
}

WarningHandler handler_for(const std::shared_ptr<Warnings>& warnings) {
  return [warnings](const std::string& message) { warnings->add(message); };
}

template <typename Open>
std::unique_ptr<OpenCorpus> open_with(const nb::dict& given, std::vector<std::string> paths,
                                      const Open& open) {
  Keywords keywords{given};
  const auto warnings = std::make_shared<Warnings>();
  ReadOptions read = read_options(keywords);
  read.warn = handler_for(warnings);
  if (const auto ids = keywords.take("ids")) read.ids_path = ids->path();
  const DeviceOptions device = device_options(keywords);
  Call call{keywords, warnings};
  keywords.finish();
  std::optional<Corpus> corpus;
  call.begin({"reading"});
  call.run_here([&] { corpus = open(read); });
  return std::make_unique<OpenCorpus>(Loaded{corpus.value(), warnings, read.prefix}, device,
                                      std::move(paths));
}

// `texts` keeps the strings that the values point to.
std::vector<Value> column_values(const Keyword& column, std::deque<std::string>& texts) {
  std::vector<Value> values;
  for (const nb::handle item : nb::module_::import_("hrxdb._inputs").attr("column_values")(column.value)) {
    std::int64_t integer = 0;
    if (item.is_none()) {
      values.emplace_back();
    } else if (nb::isinstance<nb::bool_>(item)) {
      values.emplace_back(item.is(Py_True));
    } else if (nb::try_cast(item, integer, false)) {
      values.emplace_back(integer);
    } else if (nb::isinstance<nb::float_>(item)) {
      values.emplace_back(nb::cast<double>(item));
    } else if (nb::isinstance<nb::str>(item)) {
      values.emplace_back(std::string_view{texts.emplace_back(to_bytes(item))});
    } else {
      Keyword{column.name, item}.refuse_type("a 64-bit integer, a float, a string, a boolean or None");
    }
  }
  return values;
}

std::vector<std::uint32_t> length_list(const std::optional<Keyword>& given) {
  std::vector<std::uint32_t> lengths;
  if (!given) return lengths;
  for (const nb::handle item : nb::module_::import_("hrxdb._inputs").attr("column_values")(given->value))
    lengths.push_back(Keyword{"a length", item}.count(0));
  if (lengths.empty()) given->refuse_value("a length for each document");
  return lengths;
}

}  // namespace

void Loaded::note_device(const std::string& name) {
  device = name;
  has_used_gpu = has_used_gpu || name != "cpu";
}

Index Loaded::open_index(const std::string& path) {
  std::error_code missing;  // Index::open reports it.
  const auto written = std::filesystem::last_write_time(path, missing);
  if (!index || index->path != path || index->written != written)
    index = KeptIndex{path, written, Index::open(path)};
  return index->index;
}

std::unique_ptr<OpenCorpus> OpenCorpus::of_files(nb::handle paths, const nb::dict& given) {
  std::vector<std::string> names;
  for (const nb::handle path : paths) names.push_back(Keyword{"the corpus", path}.path());
  return open_with(given, names, [&](const ReadOptions& read) { return Corpus::open(names, read); });
}

std::unique_ptr<OpenCorpus> OpenCorpus::of_table(const nb::capsule& stream, const nb::dict& given) {
  auto* table = static_cast<ArrowArrayStream*>(PyCapsule_GetPointer(stream.ptr(), "arrow_array_stream"));
  if (table == nullptr) throw nb::python_error{};
  return open_with(given, {}, [&](const ReadOptions& read) { return Corpus::from_arrow(*table, read); });
}

std::unique_ptr<OpenCorpus> OpenCorpus::of_array(nb::handle matrix, const nb::dict& given, const char* role) {
  Keywords keywords{given};
  MemoryRows rows = rows_of(matrix, role);
  const auto warnings = std::make_shared<Warnings>();
  const std::optional<Keyword> given_prefix = keywords.take("prefix");
  const auto prefix = static_cast<std::uint32_t>(given_prefix ? given_prefix->count(1, kMaxDims) : 0);
  cut_to_prefix(rows, prefix, role);
  if (const auto skip = keywords.take("skip_bad")) rows.skip_bad = skip->flag();
  const std::vector<std::uint32_t> lengths = length_list(keywords.take("lengths"));
  rows.lengths = lengths;
  if (const auto padded = keywords.take("padded_length")) rows.padded_length = padded->count();
  keywords.take("documents");  // The shape of an array says whether it holds documents.
  const std::optional<Keyword> given_ids = keywords.take("ids");
  const std::vector<std::string> ids = given_ids ? id_list(*given_ids) : std::vector<std::string>{};
  const std::vector<std::string_view> id_views(ids.begin(), ids.end());
  if (given_ids && ids.empty() && rows.rows > 0) given_ids->refuse_value("one id for each row");
  rows.ids = id_views;
  std::deque<std::string> texts;
  std::deque<std::vector<Value>> values;
  if (const auto columns = keywords.take("columns")) {
    if (!nb::hasattr(columns->value, "items")) columns->refuse_type("a mapping from names to values");
    for (const nb::handle item : columns->value.attr("items")()) {
      const std::string name = Keyword{"the name of a column", item[0]}.text();
      rows.columns.push_back(
          {name, values.emplace_back(column_values({"a value in " + name, item[1]}, texts))});
    }
  }
  const DeviceOptions device = device_options(keywords);
  Call call{keywords, warnings};
  keywords.finish();
  std::optional<Corpus> corpus;
  call.run_here([&] { corpus = Corpus::from_memory(rows); });
  return std::make_unique<OpenCorpus>(Loaded{corpus.value(), warnings, prefix}, device);
}

OpenCorpus::OpenCorpus(Loaded loaded, DeviceOptions options, std::vector<std::string> files)
    : loaded_{std::make_shared<Loaded>(std::move(loaded))},
      device_{std::move(options)},
      paths_{std::move(files)},
      generation_{process_generation()} {}

OpenCorpus::~OpenCorpus() {
  if (is_stranded()) abandon();
}

// A GPU's driver does not work in a child, and a call that was running at the fork may have held a lock.
bool OpenCorpus::is_stranded() const {
  return generation_ != process_generation() && (loaded_->has_used_gpu || loaded_.use_count() > 1);
}

void OpenCorpus::abandon() {
  static auto* const abandoned = new std::vector<std::shared_ptr<Loaded>>;
  abandoned->push_back(loaded_);
}

std::shared_ptr<Loaded> OpenCorpus::loaded() {
  if (is_stranded()) {
    abandon();
    if (device_.device == "auto") device_.device = "cpu";
    // These are the same rows, but count as another corpus, and so are loaded afresh.
    loaded_ = std::make_shared<Loaded>(
        Loaded{Corpus::concatenate({loaded_->corpus}), loaded_->warnings, loaded_->prefix});
  }
  generation_ = process_generation();
  check_files();
  return loaded_;
}

// With thousands of files, a check before every call would take longer than the calls.
void OpenCorpus::check_files() {
  constexpr int kPausePerCheck = 10;
  const auto start = std::chrono::steady_clock::now();
  if (start < next_check_) return;
  expect_unchanged(loaded_->corpus);
  next_check_ = start + kPausePerCheck * (std::chrono::steady_clock::now() - start);
}

DeviceOptions OpenCorpus::device(const Loaded& loaded) const {
  DeviceOptions device = device_;
  device.warn = handler_for(loaded.warnings);
  return device;
}

void OpenCorpus::guard_against(const std::string& role, const std::string& path) const {
  ReadOptions read;
  JobFiles files;
  files.reads_rows("the corpus", paths_, read);
  files.writes(role, path);
  files.check();
}

}  // namespace hrxdb::python
