// hrxdb: list the tools by job, or run the one that is named.
#include <fmt/format.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <string>
#include <vector>

#include "base/edit_distance.h"
#include "base/errors.h"
#include "base/module.h"
#include "base/text.h"
#include "cli/tool.h"

namespace hrxdb {
namespace {

struct Entry {
  std::string_view heading;  // Empty to stay under the last one.
  std::string_view name;
  std::string_view purpose;
  std::string_view synonyms;  // What a newcomer might try instead.
};

constexpr std::array<Entry, 15> kTools{{
    {"Search", "query", "Answer queries as they arrive", "search knn"},
    {"", "batch", "Answer a file of queries, as fast as possible", ""},
    {"", "vote", "Find the rows that match several groups of examples", ""},
    {"", "embed", "Turn text into embeddings, with a model", "encode"},
    {"Explore a corpus", "graph", "Find duplicates, close pairs, or each row's neighbours",
     "dedup pairs components match"},
    {"", "kmeans", "Cluster the rows", "cluster"},
    {"Prepare files", "info", "Describe and verify files, or list the devices", "describe devices"},
    {"", "ingest", "Pack vectors into one .hrx file, which is faster to search", "import pack"},
    {"", "gather", "Copy rows out, in another format", "export convert"},
    {"", "index", "Build an index for approximate search", ""},
    {"Work with results", "eval", "Measure recall, or nDCG against judgements", "evaluate recall"},
    {"", "merge", "Join the results of searches over different rows", ""},
    {"", "column", "Sort, count, join and more, on plain arrays", ""},
    {"Measure speed", "bench", "Time searches", "benchmark"},
    {"", "sweep", "Tune for a device", "tune"},
}};

std::string overview() {
  std::string text =
      "Find the exact nearest neighbours in embedding files.\n\nUsage: hrxdb TOOL [ARGUMENT...]\n";
  for (const Entry& tool : kTools) {
    if (!tool.heading.empty()) text += fmt::format("\n{}:\n", tool.heading);
    text += fmt::format("  {:<8}{}\n", tool.name, tool.purpose);
  }
  return text + "\n\"hrxdb TOOL --help\" lists a tool's options, and \"man 7 hrxdb\" is the manual.";
}

std::vector<std::string> tool_names() {
  std::vector<std::string> names;
  names.reserve(kTools.size());
  for (const Entry& tool : kTools) names.emplace_back(tool.name);
  return names;
}

Error unknown_tool(const std::string& name) {
  const auto* const meant =
      std::ranges::find_if(kTools, [&](const Entry& tool) { return has_word(tool.synonyms, name); });
  const std::string hint = did_you_mean(meant != kTools.end() ? meant->name : name, tool_names());
  return usage_error(fmt::format("there is no tool \"{}\"", name),
                     hint.empty() ? "hrxdb by itself lists them" : hint);
}

// Becomes the tool of this installation, whatever the PATH has. Returns the reason if it cannot.
Error become(const std::string& name, std::vector<char*> arguments) {
  if (std::ranges::count(kTools, name, &Entry::name) == 0) return unknown_tool(name);
  std::string path = program_path().replace_filename("hrxdb-" + name);
  arguments.insert(arguments.begin(), path.data());
  arguments.push_back(nullptr);
  ::execv(path.c_str(), arguments.data());
  if (name != "embed" || errno != ENOENT) return io_error(path, "run");
  // That one comes with the Python package, which may be installed elsewhere.
  ::execvp("hrxdb-embed", arguments.data());
  return usage_error("hrxdb-embed is not installed",
                     "it comes with the Python package; see hrxdb-install(7)");
}

}  // namespace
}  // namespace hrxdb

int main(int argc, char** argv) {
  using namespace hrxdb;
  std::vector<char*> arguments(argv + 1, argv + argc);
  std::string help = "--help";
  if (!arguments.empty() && has_word("help --help -h", arguments.front())) {
    arguments.erase(arguments.begin());
    if (!arguments.empty()) arguments.push_back(help.data());
  }
  std::optional<Error> failure;
  if (!arguments.empty() && *arguments.front() != '-')
    failure = become(arguments.front(), {arguments.begin() + 1, arguments.end()});

  cli::Tool tool{"hrxdb", "List the tools, or run one."};
  std::vector<std::string> operands;
  cli::Option& name = tool.operands("TOOL", operands, "The tool to run");
  name.required = false;
  name.value.suggestions = tool_names();
  return tool.run(arguments.empty() || failure ? 1 : argc, argv, [&] {
    if (failure) throw Error{*failure};
    if (!operands.empty()) throw usage_error("options go after the name of the tool");
    cli::print_line(overview());
  });
}
