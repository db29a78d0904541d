// Lists the input formats and detects which one a file has. It also recognises some files that hrxdb cannot
// read, such as pickles and tar archives, so that the error can say what to do.
#include "formats/format.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>

#include "base/decimal.h"
#include "base/errors.h"
#include "base/text.h"
#include "formats/binary/formats.h"
#include "formats/hrx/layout.h"
#include "formats/tables/modules.h"
#include "formats/text/formats.h"
#include "formats/text/sniff.h"

namespace hrxdb {
namespace {

using namespace std::string_view_literals;

// If two formats match equally well, the earlier one wins.
// clang-format off
constexpr std::array kFormats{
    &kHrxFormat, &kNpyFormat, &kNpzFormat, &kSafetensorsFormat, &kFaissFormat,
    &kParquetFormat, &kArrowFormat, &kHdf5Format,
    &kFvecsFormat, &kBvecsFormat, &kIvecsFormat,
    &kFbinFormat, &kF16binFormat, &kU8binFormat, &kI8binFormat, &kIbinFormat, &kBinFormat,
    &kRawFormat,
    &kPgCopyFormat,
    &kJsonlFormat, &kJsonFormat, &kWord2vecFormat, &kGloveFormat,
    &kCsvFormat, &kTsvFormat, &kPgvectorFormat, &kTextFormat,
};
// clang-format on

// How well a format matches an input, weakest first.
enum class FormatMatch : std::uint8_t {
  kNone,
  kWrongContent,  // Only the suffix fits. The format's reader will say what is wrong.
  kContent,
  kOptions,  // The raw format, if the request gives `dims` and `dtype`.
  kSuffix,
  kSuffixAndContent,
  kCertain,
};

FormatMatch match_of(const InputFormat& format, Input& input, const ReadOptions& options) {
  const Evidence evidence = format.probe(input);
  if (evidence == Evidence::kCertain) return FormatMatch::kCertain;
  if (has_suffix(format, input.suffix())) {
    if (evidence == Evidence::kAgainst) return FormatMatch::kWrongContent;
    return evidence == Evidence::kPlausible ? FormatMatch::kSuffixAndContent : FormatMatch::kSuffix;
  }
  if (&format == &kRawFormat && options.dims != 0 && options.dtype) return FormatMatch::kOptions;
  return evidence == Evidence::kPlausible ? FormatMatch::kContent : FormatMatch::kNone;
}

// A kind of file that users try, but that hrxdb cannot read. It has `magic` at `offset`.
struct UnsupportedFile {
  std::size_t offset;
  std::string_view magic;
  const char* what;
  const char* hint;
};
constexpr const char* kExportHint = "export the table as Parquet or CSV";
constexpr auto kUnsupportedFiles = std::to_array<UnsupportedFile>({
    {0, hrx::kIndexFile.magic, "an index, which holds no vectors",
     "name the corpus that it was built from, and this file with `index`"},
    {0, "version https://git-lfs", "a Git LFS pointer, not the file that it stands for", "run git lfs pull"},
    {0, "<!DOCTYPE html", "a web page", "download the file itself"},
    {0, "<!doctype html", "a web page", "download the file itself"},
    {0, "\xBA\x16\x4F\x2F", "a fastText model", "use the .vec file that comes with it"},
    {0, "\xFD\x37zXZ\0"sv, "compressed with xz; only gzip and zstd are read", "pipe it through xzcat"},
    {4, "1AY&SY", "compressed with bzip2; only gzip and zstd are read", "pipe it through bzcat"},
    {0, "\x04\x22\x4D\x18", "compressed with lz4; only gzip and zstd are read", "pipe it through lz4cat"},
    {0, "SQLite format 3\0"sv, "an SQLite database", kExportHint},
    {8, "DUCK\x40\0"sv, "a DuckDB database", kExportHint},
    {0, "Obj\1", "an Avro file", kExportHint},
    {0, "%%MatrixMarket", "a Matrix Market file, as of sparse vectors", "save them dense, with numpy.save"},
    {257, "ustar", "a tar archive", "unpack it, and name the directory"},
});

// Whether the line is a sparse row in LIBSVM's format, such as "1 3:0.5 7:2".
bool starts_as_libsvm(std::string_view line) {
  const auto is_entry = [](std::string_view word) {
    const std::size_t colon = word.find(':');
    return colon != std::string_view::npos && parse_count(word.substr(0, colon)) &&
           parse_number(word.substr(colon + 1));
  };
  take_word(line);
  return !line.empty() && std::ranges::all_of(split(trim(line), ' '), is_entry);
}

std::optional<Error> unsupported_file_error(Input& input) {
  const std::string_view head = input.buffered();
  const auto is = [&](std::string_view what, std::string hint) {
    return data_error(fmt::format("{}: this is {}", input.name(), what), std::move(hint));
  };
  for (const UnsupportedFile& file : kUnsupportedFiles) {
    if (head.size() > file.offset && head.substr(file.offset).starts_with(file.magic) &&
        (file.offset == 0 || !starts_as_text(input))) {
      return is(file.what, file.hint);
    }
  }
  if (starts_as_libsvm(head.substr(0, head.find_first_of("\r\n")))) {
    return is("a LIBSVM file of sparse vectors, but only dense ones can be searched",
              "save them dense, with numpy.save");
  }
  return std::nullopt;
}

// Like unsupported_file_error(), but also tries weak signatures. Raw values could match those by chance, so
// this is only for a file that no format accepts.
std::optional<Error> unmatched_file_error(Input& input) {
  const std::string_view head = input.buffered();
  if (head.size() > 2 && head[0] == '\x80' && head[1] >= 2 && head[1] <= 5) {
    return data_error(input.name() + ": this is a Python pickle, which is never loaded",
                      "save the vectors with numpy.save");
  }
  if (is_unmarked_utf16(head)) return unmarked_utf16_error(input.name());
  return unsupported_file_error(input);
}

}  // namespace

std::span<const InputFormat* const> all_formats() { return kFormats; }

const InputFormat& format_named(std::string_view name) {
  const auto found = std::ranges::find(kFormats, name, &InputFormat::name);
  if (found != kFormats.end()) return **found;
  std::string names;
  for (const InputFormat* format : kFormats) (names += names.empty() ? "" : ", ") += format->name;
  throw usage_error(fmt::format("there is no input format called '{}'", name), "the formats are " + names);
}

bool has_suffix(const InputFormat& format, std::string_view suffix) {
  return has_word(format.suffixes, suffix);
}

const InputFormat& detect_format(Input& input, const ReadRequest& request) {
  if (!request.options.format.empty()) return format_named(request.options.format);
  const InputFormat* best = nullptr;
  FormatMatch best_match = FormatMatch::kNone;
  for (const InputFormat* format : kFormats) {
    const FormatMatch match = match_of(*format, input, request.options);
    if (match == FormatMatch::kCertain) return *format;
    if (match > best_match) std::tie(best, best_match) = std::pair{format, match};
  }
  if (const auto error =
          best_match < FormatMatch::kOptions ? unmatched_file_error(input) : unsupported_file_error(input)) {
    throw Error{*error};
  }
  if (best != nullptr) return *best;
  if (input.peek(1).empty()) return kFvecsFormat;  // An empty file is a valid .fvecs with no rows.
  throw unknown_format(input, request);
}

std::unique_ptr<Reader> open_reader(const std::string& path, const ReadRequest& request) {
  return open_reader(std::make_unique<Input>(path), request);
}

std::unique_ptr<Reader> open_reader(std::unique_ptr<Input> input, const ReadRequest& request) {
  const InputFormat& format = detect_format(*input, request);
  return format.open(std::move(input), request);
}

void warn_of_idle_options(std::span<const InputFormat* const> formats, const ReadRequest& request,
                          const std::string& name) {
  const ReadOptions& options = request.options;
  const auto check = [&](const std::string& option, std::string_view readers, std::string_view reason) {
    const auto reads_it = [&](const InputFormat* format) { return has_word(readers, format->name); };
    if (std::ranges::any_of(formats, reads_it)) return;
    warn(options.warn, fmt::format("{} has no effect, as {} {}", option, name, reason));
  };
  // Tables and JSON may hold vectors as base64 or bytes. NumPy saves BF16 as bytes too.
  std::string untyped = "raw bin parquet arrow jsonl json csv tsv";
  if (options.dtype == DType::kBF16) untyped += " npy npz";
  if (options.dtype) check(request.dtype_option(), untyped, "has a type of its own");
  constexpr std::string_view kWithFields =
      "npz safetensors parquet arrow hdf5 pgcopy jsonl json csv tsv pgvector text";
  if (!options.vector_field.empty()) check(request.vector_option(), kWithFields, "has no fields");
  if (!options.id_field.empty() && options.id_field != kNoIdField) {
    check(request.id_option(), kWithFields, "has no fields");
  }
}

Error not_this_format(Input& input, std::string_view description) {
  if (auto error = unmatched_file_error(input)) return *error;
  return file_error(input.name(), "expected {}, but the file {}", description,
                    input.peek(1).empty() ? "is empty" : "does not start as one");
}

Error unknown_format(Input& input, const ReadRequest& request) {
  return data_error(
      input.name() + ": neither the content nor the name is that of a known format",
      fmt::format("name the format with {}, or describe headerless values with {}{}", request.format_option(),
                  request.role == Role::kCorpus ? "`dims` and " : "", request.dtype_option()));
}

}  // namespace hrxdb
