// The part of each table format that every build has: how to know it, and how to get its reader.
#include "formats/tables/modules.h"

#include <fmt/core.h>

#include <utility>

#include "base/errors.h"
#include "base/module.h"
#include "io/input.h"

namespace hrxdb {
namespace {

struct Provider {
  const char* title;
  const char* module;
  const char* entry;
};

constexpr Provider kParquet{"Parquet", "arrow", "hrxdb_parquet_reader_v1"};
constexpr Provider kArrow{"Arrow", "arrow", "hrxdb_arrow_reader_v1"};
constexpr Provider kHdf5{"HDF5", "hdf5", "hrxdb_hdf5_reader_v1"};
constexpr Provider kHdf5Arrays{"HDF5", "hdf5", "hrxdb_hdf5_array_v1"};

// `name` is that of the file that needs it.
template <typename Function>
Function load_function(const Provider& provider, const std::string& name) {
  const ModuleSymbol symbol = load_module(provider.module, provider.entry);
  if (symbol.address == nullptr) {
    throw data_error(fmt::format("{}: cannot read {}: {}", name, provider.title, symbol.problem),
                     symbol.hint);
  }
  return reinterpret_cast<Function (*)()>(symbol.address)();
}

template <const Provider& kProvider>
std::unique_ptr<Reader> open_with(std::unique_ptr<Input> input, const ReadRequest& request) {
  const auto open = load_function<OpenReader>(kProvider, input->name());
  return open(std::move(input), request);
}

// A text file could start with the magic number, but not with the Thrift field that follows it.
Evidence probe_parquet(Input& input) {
  if (!input.starts_with("PAR1")) return Evidence::kAgainst;
  return input.starts_with("PAR1\x15") ? Evidence::kCertain : Evidence::kPlausible;
}

// Only the file form has a magic number. A stream starts with a marker, unless it is from before 2019.
Evidence probe_arrow(Input& input) {
  using namespace std::string_view_literals;
  if (input.starts_with("ARROW1\0\0"sv)) return Evidence::kCertain;
  return input.starts_with("\xFF\xFF\xFF\xFF") ? Evidence::kPlausible : Evidence::kNone;
}

// The signature may also come later, after a block of the user's own.
Evidence probe_hdf5(Input& input) {
  return input.starts_with("\x89HDF\r\n\x1A\n") ? Evidence::kCertain : Evidence::kNone;
}

}  // namespace

const Format kParquetFormat{"parquet", ".parquet .pq", probe_parquet, open_with<kParquet>};
const Format kArrowFormat{"arrow", ".arrow .arrows .feather .ipc", probe_arrow, open_with<kArrow>};
const Format kHdf5Format{"hdf5", ".hdf5 .h5", probe_hdf5, open_with<kHdf5>};

std::optional<ShapedArray> read_hdf5_array(const std::shared_ptr<const MappedFile>& file,
                                           const std::string& name) {
  return load_function<ReadArray>(kHdf5Arrays, file->path())(file, name);
}

}  // namespace hrxdb
