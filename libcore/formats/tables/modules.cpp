// Detects Parquet, Arrow and HDF5 files, and loads the modules that read them and write tables. This
// part is in every build.
#include "formats/tables/modules.h"

#include <fmt/core.h>

#include <utility>

#include "base/errors.h"
#include "base/module.h"
#include "formats/tables/table_writer.h"
#include "io/input.h"

namespace hrxdb {
namespace {

struct ModuleFunction {
  const char* action;
  const char* module;
  const char* symbol;
};

constexpr ModuleFunction kParquet{"read Parquet", "arrow", "hrxdb_parquet_reader_v1"};
constexpr ModuleFunction kArrow{"read Arrow", "arrow", "hrxdb_arrow_reader_v1"};
constexpr ModuleFunction kParquetTable{"read Parquet", "arrow", "hrxdb_parquet_table_v1"};
constexpr ModuleFunction kArrowTable{"read Arrow", "arrow", "hrxdb_arrow_table_v1"};
constexpr ModuleFunction kTableWriter{"write a table", "arrow", "hrxdb_table_writer_v1"};
constexpr ModuleFunction kStreamSaver{"read Arrow", "arrow", "hrxdb_stream_saver_v1"};
constexpr ModuleFunction kHdf5{"read HDF5", "hdf5", "hrxdb_hdf5_reader_v1"};
constexpr ModuleFunction kHdf5Arrays{"read HDF5", "hdf5", "hrxdb_hdf5_array_v1"};

// `name` is the file that needs the module, for the error message.
template <typename Function>
Function load_function(const ModuleFunction& entry, const std::string& name) {
  const ModuleSymbol symbol = load_module(entry.module, entry.symbol);
  if (symbol.address == nullptr) {
    throw data_error(fmt::format("{}: cannot {}: {}", name, entry.action, symbol.problem), symbol.hint);
  }
  return reinterpret_cast<Function (*)()>(symbol.address)();
}

template <const ModuleFunction& kEntry>
std::unique_ptr<Reader> open_with(std::unique_ptr<Input> input, const ReadRequest& request) {
  const auto open = load_function<OpenReader>(kEntry, input->name());
  return open(std::move(input), request);
}

template <const ModuleFunction& kEntry>
std::shared_ptr<const TableFile> open_table_with(std::unique_ptr<Input> input, const ReadRequest& request) {
  const auto open = load_function<OpenTable>(kEntry, input->name());
  return open(std::move(input), request);
}

// A text file could start with the magic number, but not with the Thrift field that follows it.
Evidence probe_parquet(Input& input) {
  if (!input.starts_with("PAR1")) return Evidence::kAgainst;
  return input.starts_with("PAR1\x15") ? Evidence::kCertain : Evidence::kPlausible;
}

// Only Arrow's file format has a magic number. A stream starts with 0xFFFFFFFF, unless it is
// from before 2019.
Evidence probe_arrow(Input& input) {
  using namespace std::string_view_literals;
  if (input.starts_with("ARROW1\0\0"sv)) return Evidence::kCertain;
  return input.starts_with("\xFF\xFF\xFF\xFF") ? Evidence::kPlausible : Evidence::kNone;
}

// The signature may also come later, after a "user block", so its absence proves nothing.
Evidence probe_hdf5(Input& input) {
  return input.starts_with("\x89HDF\r\n\x1A\n") ? Evidence::kCertain : Evidence::kNone;
}

}  // namespace

const InputFormat kParquetFormat{"parquet", ".parquet .pq", probe_parquet, open_with<kParquet>,
                                 open_table_with<kParquetTable>};
const InputFormat kArrowFormat{"arrow", ".arrow .arrows .feather .ipc", probe_arrow, open_with<kArrow>,
                               open_table_with<kArrowTable>};
const InputFormat kHdf5Format{"hdf5", ".hdf5 .h5", probe_hdf5, open_with<kHdf5>};

void save_arrow_stream(ArrowArrayStream& stream, const WriteBytes& write, const std::string& name) {
  load_function<decltype(&save_arrow_stream)>(kStreamSaver, name)(stream, write, name);
}

std::optional<ShapedArray> read_hdf5_array(const std::shared_ptr<const MappedFile>& file,
                                           const std::string& name) {
  return load_function<ReadArray>(kHdf5Arrays, file->path())(file, name);
}

std::unique_ptr<TableWriter> open_table_writer(TableFormat format, std::span<const OutputColumn> columns,
                                               const WriteBytes& write, const std::string& name) {
  return load_function<decltype(&open_table_writer)>(kTableWriter, name)(format, columns, write, name);
}

}  // namespace hrxdb
