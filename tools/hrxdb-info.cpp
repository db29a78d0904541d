// hrxdb-info: describe files of vectors and indexes, or with none, the devices that can search them.
#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "backend/gpu/sizes.h"
#include "base/errors.h"
#include "base/names.h"
#include "bench/self_test/self_test.h"
#include "cli/corpus_args.h"
#include "cli/progress.h"
#include "cli/tool.h"
#include "formats/id_file.h"
#include "formats/input_paths.h"
#include "hrxdb/devices.h"
#include "index/index_type.h"
#include "store/describe.h"

namespace hrxdb {
namespace {

using Json = nlohmann::ordered_json;

void print(const Json& json) { cli::print_line(json.dump(-1, ' ', false, Json::error_handler_t::replace)); }

Json to_json(const DeviceInfo& device) {
  Json json{{"device", device.name}, {"usable", device.problem.empty()}};
  if (!device.description.empty()) json["description"] = device.description;
  if (device.memory_bytes != 0) json["memory_bytes"] = device.memory_bytes;
  if (!device.problem.empty()) json["problem"] = device.problem;
  if (!device.hint.empty()) json["hint"] = device.hint;
  return json;
}

Json to_json(std::span<const hrx::Section> sections) {
  Json json;
  for (const hrx::Section& section : sections) {
    json.push_back({{"name", section.name.view()},
                    {"required", section.required()},
                    {"offset", section.offset},
                    {"bytes", section.bytes},
                    {"checksum", fmt::format("{:016x}", section.checksum)}});
  }
  return json;
}

Json describe_index(const index::File& file, bool verify) {
  if (verify) file.verify();
  Json json{
      {"file", file.name()},          {"format", "hrxi"},
      {"type", file.type().name},     {"metric", name_of(file.metric())},
      {"rows", file.rows()},          {"dims", file.dims()},
      {"seed", file.manifest().seed}, {"fingerprint", fmt::format("{:016x}", file.manifest().fingerprint)}};
  for (const auto& [name, value] : file.type().describe(file)) json[name] = value;
  if (verify) json["verified"] = true;
  json["version"] = file.header().version;
  json["sections"] = to_json(file.sections());
  return json;
}

Json to_json(const kernels::HashReport& report, std::uint64_t slots) {
  return {{"slots", slots},
          {"unique", report.unique},
          {"duplicate", report.duplicate},
          {"overflow", report.overflow},
          {"invalid", report.invalid},
          {"total_probes", report.total_probes},
          {"longest_probe", report.longest_probe}};
}

// What a GPU takes to hold all the rows, with their 8-bit sketch and the least workspace.
Json gpu_bytes(const FileDescription& file) {
  const backend::Source source{{{.dtype = file.dtype}}, file.rows, file.dims};
  const gpu::RowBytes row{source, backend::Form::kNumbers};
  return {{"vectors", file.rows * row.vector},
          {"padding", file.rows * row.padding},
          {"norms", file.rows * row.norm},
          {"sketch", file.rows * gpu::sketch_row_bytes(gpu::rows_shape(source), 8)},
          {"workspace", gpu::least_workspace_bytes(file.dims)}};
}

Json to_json(const FileDescription& file, bool verified) {
  Json json{{"file", file.name},        {"format", file.format},        {"rows", file.rows},
            {"dims", file.dims},        {"dtype", name_of(file.dtype)}, {"ids", file.has_ids},
            {"in_place", file.in_place}};
  if (file.bad_rows) json["bad_rows"] = *file.bad_rows;
  if (file.zero_rows) json["zero_rows"] = *file.zero_rows;
  if (verified) json["verified"] = true;
  json["bytes"] = file.bytes;
  json["gpu_bytes"] = gpu_bytes(file);
  if (!file.header) return json;
  json["version"] = file.header->version;
  json["sketches"] = file.sketch_bits;
  json["columns"] = Json::array();
  for (const ColumnDescription& column : file.columns) {
    json["columns"].push_back(
        {{"name", column.name}, {"type", name_of(column.type)}, {"nulls", column.nulls}});
  }
  if (file.id_slots != 0) json["id_index"] = to_json(file.id_report, file.id_slots);
  json["sections"] = to_json(file.sections);
  return json;
}

// A bad file does not keep the others from being described.
void describe_files(cli::Tool& tool, const cli::CorpusArgs& args, bool verify) {
  std::uint64_t rows = 0;
  bool all_read = true;
  for (const std::string& path : expand_paths(args.paths, args.options)) {
    try {
      print([&] {
        const cli::Progress progress{tool, "reading " + path};
        auto input = std::make_unique<Input>(path);
        if (index::is_index(*input)) return describe_index(index::File{*input}, verify);
        const FileDescription file = describe_file(std::move(input), args.options, verify);
        rows += file.rows;
        return to_json(file, verify);
      }());
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kData) throw;
      tool.complain(error.what(), error.hint());
      all_read = false;
    }
  }
  if (all_read && !args.options.ids_path.empty()) {
    IdFile{args.options.ids_path}.expect_count(rows, "the corpus");
  }
}

void describe_index_of(cli::Tool& tool, const cli::CorpusArgs& args, const std::string& path, bool verify) {
  const Index index = Index::open(path);
  const Corpus corpus = args.open();
  print([&] {
    const cli::Progress progress{tool, "checking " + path};
    index.verify_corpus(corpus);
    return describe_index(index.impl().file, verify);
  }());
}

}  // namespace
}  // namespace hrxdb

int main(int argc, char** argv) {
  using namespace hrxdb;
  cli::Tool tool{"hrxdb-info", "Describe vector files and indexes. With no file, list the devices."};
  tool.example("See what a file holds", "hrxdb-info docs.npy");
  tool.example("Check a copy against its checksums", "hrxdb-info --verify docs.hrx");
  tool.example("See why a GPU is not used", "hrxdb-info");
  tool.example("Test each device, for a bug report", "hrxdb-info --self-test");

  cli::CorpusArgs files{tool, "FILE", false};
  bool verify = false;
  tool.section("Checks");
  tool.flag("--verify", verify, "Read the whole file, verify its checksums, and look for invalid rows");
  std::string index_path;
  tool.option("--index FILE", cli::path(index_path),
              "Check that this index was built from exactly these vectors");
  bool tests_devices = false;
  tool.flag("--self-test", tests_devices,
            "Test every kernel and kind of job on each device against a CPU reference");
  std::string devices;
  tool.option("--device NAME", cli::device(devices),
              "Run the self-test only on this device, or on a comma-separated list");

  return tool.run(argc, argv, [&] {
    files.refuse_options_without_files();
    if (files.paths.empty() && (verify || !index_path.empty())) {
      throw usage_error(verify ? "--verify needs a file" : "--index needs the files of its corpus");
    }
    if (tests_devices && !files.paths.empty()) throw usage_error("--self-test takes no file");
    if (!tests_devices && !devices.empty()) throw usage_error("--device needs --self-test");
    files.files().check();
    if (tests_devices) {
      self_test::run(devices);
    } else if (!index_path.empty()) {
      describe_index_of(tool, files, index_path, verify);
    } else if (!files.paths.empty()) {
      describe_files(tool, files, verify);
    } else {
      for (const DeviceInfo& device : list_devices()) print(to_json(device));
    }
  });
}
