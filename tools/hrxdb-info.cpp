// hrxdb-info: describe files of vectors and indexes, or with none, the devices that can search them.
#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "base/errors.h"
#include "base/names.h"
#include "bench/self_test/self_test.h"
#include "cli/corpus_args.h"
#include "cli/progress.h"
#include "hrxdb/devices.h"
#include "hrxdb/files.h"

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

Json to_json(const Figures& figures) {
  Json json;
  for (const auto& [name, value] : figures) json[name] = value;
  return json;
}

Json to_json(std::span<const SectionDescription> sections) {
  Json json;
  for (const SectionDescription& section : sections) {
    json.push_back({{"name", section.name},
                    {"required", section.is_required},
                    {"offset", section.offset},
                    {"bytes", section.bytes},
                    {"checksum", fmt::format("{:016x}", section.checksum)}});
  }
  return json;
}

Json index_json(const FileDescription& file, bool verified) {
  Json json{{"file", file.name},        {"format", file.format},
            {"type", file.index->type}, {"metric", name_of(file.index->metric)},
            {"rows", file.rows},        {"dims", file.dims},
            {"seed", file.index->seed}, {"fingerprint", fmt::format("{:016x}", file.index->fingerprint)}};
  json.update(to_json(file.index->parameters));
  if (verified) json["verified"] = true;
  json["version"] = file.version;
  json["sections"] = to_json(file.sections);
  return json;
}

Json to_json(const FileDescription& file, bool verified) {
  if (file.index) return index_json(file, verified);
  Json json{{"file", file.name},        {"format", file.format},        {"rows", file.rows},
            {"dims", file.dims},        {"dtype", name_of(file.dtype)}, {"ids", file.has_ids},
            {"in_place", file.in_place}};
  if (file.vectors) json["vectors"] = *file.vectors;
  if (file.bad_rows) json["bad_rows"] = *file.bad_rows;
  if (file.zero_rows) json["zero_rows"] = *file.zero_rows;
  if (verified) json["verified"] = true;
  json["bytes"] = file.bytes;
  if (!file.gpu_bytes.empty()) json["gpu_bytes"] = to_json(file.gpu_bytes);
  if (file.version == 0) return json;
  json["version"] = file.version;
  json["sketches"] = file.sketch_bits;
  if (file.head_length != 0) json["head"] = file.head_length;
  json["columns"] = Json::array();
  for (const ColumnDescription& column : file.columns) {
    json["columns"].push_back(
        {{"name", column.name}, {"type", name_of(column.type)}, {"nulls", column.nulls}});
  }
  if (!file.id_index.empty()) json["id_index"] = to_json(file.id_index);
  json["sections"] = to_json(file.sections);
  return json;
}

FileDescription check_index(cli::Tool& tool, const cli::CorpusArgs& args, const std::string& path,
                            bool verify) {
  const Index index = Index::open(path);
  const Corpus corpus = args.open();
  const cli::Progress progress{tool, "checking " + path};
  index.verify_corpus(corpus);
  return describe(index, verify);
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
  files.declare_documents();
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
    files.files().check_and_watch();
    if (tests_devices) {
      self_test::run(devices);
    } else if (!index_path.empty()) {
      print(to_json(check_index(tool, files, index_path, verify), verify));
    } else if (!files.paths.empty()) {
      CallbackSink<FileDescription> out{[&](const FileDescription& file) {
        tool.end_progress();
        print(to_json(file, verify));
      }};
      describe(files.paths, files.options, verify, out, tool.job_control());
    } else {
      for (const DeviceInfo& device : list_devices()) print(to_json(device));
    }
  });
}
