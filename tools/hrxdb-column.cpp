// hrxdb-column: apply an operation, such as sort or histogram, to a plain array of numbers.
#include <fmt/format.h>

#include <array>
#include <cmath>

#include "base/errors.h"
#include "base/text.h"
#include "cli/allowed.h"
#include "cli/corpus_args.h"
#include "cli/device_args.h"
#include "hrxdb/arrays.h"

namespace hrxdb {
namespace {

using Relation = ValueTest::Relation;

constexpr std::uint64_t kMaxCapacity = std::uint64_t{1} << 40;

cli::Value test(std::vector<ValueTest>& tests, Relation comparison) {
  const auto store = [&tests, comparison](const std::string& text) {
    const auto number = parse_array_number(text);
    if (number) tests.push_back({comparison, *number});
    return number.has_value();
  };
  return {.store = store, .expected = "a number", .repeat = cli::Value::Repeat::kRefuse};
}

cli::Value ascending_numbers(std::vector<long double>& numbers) {
  const auto store = [&numbers](const std::string& text) {
    numbers.clear();
    for (const std::string_view word : split(text, ',')) {
      const auto number = parse_array_number(trim(word));
      if (!number || std::isnan(*number) || (!numbers.empty() && *number <= numbers.back())) return false;
      numbers.push_back(*number);
    }
    return numbers.size() >= 2;
  };
  return {.store = store, .expected = "a list of two or more ascending numbers"};
}

void declare_operations(cli::Tool& tool, ArrayOptions& args, bool& stats) {
  tool.section("mask, compact");
  tool.option("--eq X", test(args.tests, Relation::kEqual), "Select values equal to X, which may be nan");
  tool.option("--ne X", test(args.tests, Relation::kNotEqual), "Select values not equal to X");
  tool.option("--lt X", test(args.tests, Relation::kLess), "Select values less than X");
  tool.option("--le X", test(args.tests, Relation::kLessOrEqual), "Select values less than or equal to X");
  tool.option("--gt X", test(args.tests, Relation::kGreater), "Select values greater than X");
  tool.option("--ge X", test(args.tests, Relation::kGreaterOrEqual),
              "Select values greater than or equal to X");
  tool.option("--mask FILE", cli::path(args.mask_path),
              "compact: keep the values whose entry in FILE is not 0");
  tool.flag("--positions", args.positions, "compact, sort: print each value's position in the input, from 0");

  tool.section("scan");
  tool.flag("--exclusive", args.exclusive, "Print exclusive prefix sums, which leave out the current value");

  tool.section("sort");
  tool.flag("--descending", args.descending, "Sort from largest to smallest");
  tool.option("--key-bits N", cli::count_with([&args](std::uint64_t bits) { args.key_bits = bits; }, 1, 64),
              "Sort faster, given that all values are integers from 0 to 2^N - 1");
  tool.option("--values FILE", cli::paths(args.value_paths),
              "sort, join: a payload to print with each key; join takes one file per --right");

  tool.section("histogram");
  tool.option("--bins N", cli::count(args.bins, 1, kMaxHistogramBins),
              "Count each integer from 0 to N-1 (default: up to the largest value)");
  tool.option("--edges X,Y,...", ascending_numbers(args.edges),
              "Bin edges; each bin includes its lower edge but not its upper one");

  tool.section("sum, min, max, argmin, argmax");
  tool.option("--by FILE", cli::path(args.by_path),
              "Group the values by the keys in FILE, and print one result per group");

  tool.section("join");
  tool.option("--right FILE", cli::paths(args.right_paths),
              "A file of right-hand keys to search; may be repeated");
  cli::Value first_row =
      cli::count_with([&args](std::uint64_t row) { args.first_rows.push_back(row); }, 0, INT64_MAX);
  first_row.repeat = cli::Value::Repeat::kCollect;
  tool.option("--first-row N", first_row,
              "Row number of the first key of a --right file (default: count from 0 across the files)");
  tool.option("--capacity N", cli::count(args.capacity, 1, kMaxCapacity),
              "Initial size of the hash table (default: 1.5 slots per key)");
  tool.flag("--stats", stats, "Print hash table statistics and match counts on stderr");
}

void declare_matrix(cli::Tool& tool, ArrayOptions& args) {
  args.read.warn = tool.warning_handler();
  tool.section("topk, fwht");
  tool.option("-k N", cli::hit_count(args.k),
              "topk: number of scores to print per row, or \"all\" (default: 10)");
  tool.flag("--normalize", args.normalize, "fwht: divide by the square root of the width, to preserve norms");
  tool.option("--prefix N", cli::count(args.read.prefix, 1, kMaxDims),
              "Use only the first N values of each row");
  tool.option("--dims N", cli::count(args.read.dims, 1, kMaxDims),
              "Number of dimensions, for a raw file with no header");
  tool.option("--header ANSWER", cli::yes_or_no(args.read.has_header),
              "Whether a CSV or other text table has a header line, if that is ambiguous");
  tool.option("--dtype TYPE", cli::dtype(args.read.dtype), "Value type, for a raw file with no header");
  tool.option("--input-format NAME", cli::input_format(args.read.format),
              "Format of the matrix (default: detected from content and name)");
  tool.option("--vector-field NAME", cli::text(args.read.vector_field),
              "The key, column or tensor that holds the matrix");
  tool.option("--id-field NAME", cli::text(args.read.id_field), "The key or column that holds each row's id");
}

void declare_array_device(cli::Tool& tool, DeviceOptions& device) {
  device.warn = tool.warning_handler();
  tool.section("Device");
  tool.option("--device NAME", cli::device(device.device),
              "Where to run: auto (which means the CPU), cpu, gpu, cuda[:N] or hip[:N]")
      .environment = "HRXDB_DEVICE";
  cli::declare_threads(tool, &device.threads);
  tool.option("--schedule LIST", cli::text(device.schedule),
              "topk: kernel tuning parameters, as NAME=VALUE,...");
}

void declare_array_output(cli::Tool& tool, ArrayOptions& args) {
  tool.section("Output");
  tool.option("-o, --output FILE", cli::path(args.output.path), "Write results to FILE (default: stdout)");
  tool.option(
      "--format NAME", cli::choice(args.output.format, output_formats<Answer>()),
      "Output format; tsv or npy, except that topk takes any (default: from the suffix of the -o file)");
  tool.option("--keys-out FILE", cli::path(args.keys_path),
              "If the result has two columns, write the first to FILE");
  tool.option("--scores-out FILE", cli::path(args.output.scores_path),
              "topk, with npy, ivecs or ibin output: also write the scores to FILE");
  tool.option("--run-name NAME", cli::text(args.output.run_name),
              "topk, with trec output: the run name in the last column");
}

constexpr std::string_view kByKey = "--by --keys-out";
// Each operation, and the options that it takes besides those that all take.
constexpr auto kOperations = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"mask", "--eq --ne --lt --le --gt --ge"},
    {"compact", "--eq --ne --lt --le --gt --ge --mask --positions"},
    {"scan", "--exclusive"},
    {"sort", "--descending --key-bits --values --positions --keys-out"},
    {"run-length", "--keys-out"},
    {"histogram", "--bins --edges --keys-out"},
    {"sum", kByKey},
    {"min", kByKey},
    {"max", kByKey},
    {"argmin", kByKey},
    {"argmax", kByKey},
    {"join", "--right --values --first-row --capacity --stats --keys-out"},
    {"fwht", "--normalize --prefix --header --dims --dtype --input-format --vector-field --id-field"},
    {"topk",
     "-k --prefix --header --dims --dtype --input-format --vector-field --id-field --schedule --scores-out "
     "--run-name"},
});

std::vector<std::string> operation_names() {
  std::vector<std::string> names(kOperations.size());
  std::ranges::transform(kOperations, names.begin(), [](const auto& operation) { return operation.first; });
  return names;
}

void require(bool condition, const std::string& message, const std::string& hint = {}) {
  if (!condition) throw usage_error(message, hint);
}

void check_options(const cli::Tool& tool, const std::string& name, const ArrayOptions& args) {
  const auto exclude = [&](const std::string& one, const std::string& other) {
    require(!tool.given(one) || !tool.given(other), one + " does not go with " + other);
  };
  exclude("--positions", "--values");
  exclude("--first-row", "--values");
  exclude("--bins", "--edges");
  require(args.tests.empty() || args.mask_path.empty(), "--mask does not go with a comparison");
  require(args.tests.size() == 1 || !tool.given("--ne"), "--ne does not go with another comparison");
  require((name != "mask" && name != "compact") || !args.tests.empty() || !args.mask_path.empty(),
          name + " needs a comparison", "give --eq, --ne, --lt, --le, --gt or --ge");

  const bool has_keys = name == "run-length" || name == "histogram" || name == "join" || args.positions ||
                        !args.value_paths.empty() || !args.by_path.empty();
  require(has_keys || args.keys_path.empty(),
          "--keys-out takes the first of two columns, but this result has one");
  require(name == "join" || args.paths.size() == 1, name + " takes one file");
  require(name == "join" || args.value_paths.size() <= 1, name + " takes one --values");
}

void check_operation(const cli::Tool& tool, const std::string& name) {
  const auto* operation = std::ranges::find(kOperations, name, &decltype(kOperations)::value_type::first);
  require(operation != kOperations.end(), "there is no operation named '" + name + "'",
          fmt::format("choose from {}", fmt::join(operation_names(), ", ")));
  cli::allow_only(tool, name, fmt::format("{} --device --threads --output --format", operation->second));
}

void check_files(const ArrayOptions& args) {
  JobFiles files;
  files.reads("the input", args.paths);
  files.reads("--mask", args.mask_path);
  files.reads("--values", args.value_paths);
  files.reads("--by", args.by_path);
  files.reads("--right", args.right_paths);
  files.writes("--output", args.output.path);
  files.writes("--keys-out", args.keys_path);
  files.writes("--scores-out", args.output.scores_path);
  files.check_and_watch();
}

}  // namespace
}  // namespace hrxdb

int main(int argc, char** argv) {
  using namespace hrxdb;
  cli::Tool tool{"hrxdb-column", "Apply an operation to a plain array of numbers."};
  tool.example("How often each label occurs", "hrxdb-column sort labels.npy | hrxdb-column run-length");
  tool.example("The positions of the years from 2020 on",
               "hrxdb-column compact years.npy --ge 2020 --positions");
  tool.example("The nearest member of each cluster", "hrxdb-column argmin distances.npy --by labels.npy");
  tool.example("Look up the row number of each id in wanted.txt",
               "hrxdb-column join wanted.txt --right ids.txt");
  tool.example("The 100 best columns of each row, and their scores, as two matrices",
               "hrxdb-column topk scores.npy -k 100 -o best.npy --scores-out s.npy");
  std::vector<std::string> operands;
  ArrayOptions args;
  bool stats = false;
  tool.section("Operation");
  cli::Option& operation =
      tool.operands("OP FILE", operands,
                    "The operation and its input (default: stdin). mask, compact, scan, sort, run-length, "
                    "histogram, sum, min, max, argmin, argmax and join read a 1-D array from an .npy or text "
                    "file; topk and fwht read a matrix");
  operation.operand_usage = "OP [FILE...]";
  operation.value.suggestions = operation_names();
  declare_operations(tool, args, stats);
  declare_matrix(tool, args);
  declare_array_device(tool, args.device);
  declare_array_output(tool, args);

  return tool.run(argc, argv, [&] {
    const std::string& name = operands.front();
    args.paths.assign(operands.begin() + 1, operands.end());
    if (args.paths.empty()) args.paths = {"-"};
    check_operation(tool, name);
    check_options(tool, name, args);
    check_files(args);
    const std::string report = run_array_operation(name, args, tool.job_control());
    if (stats) tool.console().print_line(report);
  });
}
