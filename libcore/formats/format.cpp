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
#include "io/input.h"

namespace hrxdb {
namespace {

using namespace std::string_view_literals;

// Where the evidence is equal, the earlier one wins.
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

// How strongly a format claims an input, weakest first.
enum class Claim : std::uint8_t { kNone, kNameAlone, kLooks, kOptions, kName, kNameAndLooks, kCertain };

Claim claim_of(const Format& format, Input& input, const ReadOptions& options) {
  const Evidence evidence = format.probe(input);
  if (evidence == Evidence::kCertain) return Claim::kCertain;
  if (has_suffix(format, input.suffix())) {
    if (evidence == Evidence::kAgainst) return Claim::kNameAlone;
    return evidence == Evidence::kPlausible ? Claim::kNameAndLooks : Claim::kName;
  }
  if (&format == &kRawFormat && options.dims != 0 && options.dtype) return Claim::kOptions;
  return evidence == Evidence::kPlausible ? Claim::kLooks : Claim::kNone;
}

// Files that people try, and that hold no table of vectors that could safely be read.
struct Stranger {
  std::size_t offset;
  std::string_view magic;
  const char* what;
  const char* hint;
};
constexpr const char* kExportHint = "export the table as Parquet or CSV";
constexpr auto kStrangers = std::to_array<Stranger>({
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

// Such as "1 3:0.5 7:2".
bool starts_as_libsvm(std::string_view line) {
  const auto is_entry = [](std::string_view word) {
    const std::size_t colon = word.find(':');
    return colon != std::string_view::npos && parse_count(word.substr(0, colon)) &&
           parse_number(word.substr(colon + 1));
  };
  take_word(line);
  return !line.empty() && std::ranges::all_of(split(trim(line), ' '), is_entry);
}

std::optional<Error> known_stranger(Input& input) {
  const std::string_view head = input.buffered();
  const auto is = [&](std::string_view what, std::string hint) {
    return data_error(fmt::format("{}: this is {}", input.name(), what), std::move(hint));
  };
  for (const Stranger& stranger : kStrangers) {
    if (head.size() > stranger.offset && head.substr(stranger.offset).starts_with(stranger.magic) &&
        (stranger.offset == 0 || !starts_as_text(input))) {
      return is(stranger.what, stranger.hint);
    }
  }
  if (starts_as_libsvm(head.substr(0, head.find_first_of("\r\n")))) {
    return is("a LIBSVM file of sparse vectors, but only dense ones can be searched",
              "save them dense, with numpy.save");
  }
  return std::nullopt;
}

// Raw values may start so too, so this counts only for a file that no format takes.
std::optional<Error> likely_stranger(Input& input) {
  const std::string_view head = input.buffered();
  if (head.size() > 2 && head[0] == '\x80' && head[1] >= 2 && head[1] <= 5) {
    return data_error(input.name() + ": this is a Python pickle, which is never loaded",
                      "save the vectors with numpy.save");
  }
  if (is_unmarked_utf16(head)) return unmarked_utf16_error(input.name());
  return known_stranger(input);
}

}  // namespace

std::span<const Format* const> all_formats() { return kFormats; }

const Format& format_named(std::string_view name) {
  std::string names;
  for (const Format* format : kFormats) {
    if (format->name == name) return *format;
    names += fmt::format("{}{}", names.empty() ? "" : ", ", format->name);
  }
  throw usage_error(fmt::format("there is no input format called '{}'", name), "the formats are " + names);
}

bool has_suffix(const Format& format, std::string_view suffix) { return has_word(format.suffixes, suffix); }

const Format& detect_format(Input& input, const ReadRequest& request) {
  if (!request.options.format.empty()) return format_named(request.options.format);
  const Format* best = nullptr;
  Claim best_claim = Claim::kNone;
  for (const Format* format : kFormats) {
    const Claim claim = claim_of(*format, input, request.options);
    if (claim == Claim::kCertain) return *format;
    if (claim > best_claim) std::tie(best, best_claim) = std::pair{format, claim};
  }
  if (const auto stranger = best_claim < Claim::kOptions ? likely_stranger(input) : known_stranger(input)) {
    throw Error{*stranger};
  }
  if (best != nullptr) return *best;
  if (input.peek(1).empty()) return kFvecsFormat;  // No rows, in a format that needs no header for that.
  throw unknown_format(input, request);
}

std::unique_ptr<Reader> open_reader(const std::string& path, const ReadRequest& request) {
  return open_reader(std::make_unique<Input>(path), request);
}

std::unique_ptr<Reader> open_reader(std::unique_ptr<Input> input, const ReadRequest& request) {
  const Format& format = detect_format(*input, request);
  return format.open(std::move(input), request);
}

void warn_of_idle_options(std::span<const Format* const> formats, const ReadRequest& request,
                          const std::string& name) {
  const ReadOptions& options = request.options;
  const auto check = [&](const std::string& option, std::string_view readers, std::string_view reason) {
    if (std::ranges::any_of(formats, [&](const Format* format) { return has_word(readers, format->name); }))
      return;
    warn(options.warn, fmt::format("{} has no effect, as {} {}", option, name, reason));
  };
  // Tables and JSON may hold base64 or bytes.
  constexpr std::string_view kUntyped = "raw bin parquet arrow jsonl json csv tsv";
  if (options.dtype) {
    check(request.dtype_option(),
          options.dtype == DType::kBF16 ? fmt::format("{} npy npz", kUntyped) : std::string{kUntyped},
          "has a type of its own");
  }
  constexpr std::string_view kWithFields =
      "npz safetensors parquet arrow hdf5 pgcopy jsonl json csv tsv pgvector text";
  if (!options.vector_field.empty()) check(request.vector_option(), kWithFields, "has no fields");
  if (!options.id_field.empty() && options.id_field != kNoIdField)
    check(request.id_option(), kWithFields, "has no fields");
}

Error not_this_format(Input& input, std::string_view description) {
  if (auto stranger = likely_stranger(input)) return *stranger;
  return data_error(fmt::format("{}: expected {}, but the file {}", input.name(), description,
                                input.peek(1).empty() ? "is empty" : "does not start as one"));
}

Error unknown_format(Input& input, const ReadRequest& request) {
  return data_error(
      input.name() + ": neither the content nor the name is that of a known format",
      fmt::format("name the format with {}, or describe headerless values with {}{}", request.format_option(),
                  request.role == Role::kCorpus ? "`dims` and " : "", request.dtype_option()));
}

}  // namespace hrxdb
