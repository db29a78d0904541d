#include "formats/format.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>

#include "base/errors.h"
#include "base/text.h"
#include "formats/binary/formats.h"
#include "formats/hrx/layout.h"
#include "formats/input.h"
#include "formats/tables/modules.h"
#include "formats/text/formats.h"

namespace hrxdb {
namespace {

using namespace std::string_view_literals;

// Where the evidence is equal, the earlier one wins.
// clang-format off
constexpr std::array kFormats{
    &kHrxFormat, &kNpyFormat, &kNpzFormat, &kSafetensorsFormat,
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
std::optional<Error> known_stranger(Input& input) {
  const std::string_view head = input.buffered();
  const auto is = [&](std::string_view what, std::string hint) {
    return data_error(fmt::format("{}: this is {}", input.name(), what), std::move(hint));
  };
  if (head.size() > 2 && head[0] == '\x80' && head[1] >= 2 && head[1] <= 5) {
    return is("a Python pickle, which is never loaded", "save the vectors with numpy.save");
  }
  if (head.starts_with(hrx::kIndexFile.magic)) {
    return is("an index, which holds no vectors",
              "name the corpus that it was built from, and this file with --index");
  }
  if (head.starts_with("version https://git-lfs")) {
    return is("a Git LFS pointer, not the file that it stands for", "run git lfs pull");
  }
  if (head.starts_with("\xBA\x16\x4F\x2F")) {
    return is("a fastText model", "use the .vec file that comes with it");
  }
  if (head.starts_with("\xFD\x37zXZ\0"sv) || (head.starts_with("BZh") && head.find("1AY&SY") == 4)) {
    return is("compressed with xz or bzip2; only gzip and zstd are read", "pipe it through xzcat or bzcat");
  }
  return std::nullopt;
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
  if (const auto stranger = known_stranger(input); stranger && best_claim < Claim::kOptions) {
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
  const auto check = [&](const std::string& flag, std::string_view readers, std::string_view reason) {
    if (std::ranges::any_of(formats, [&](const Format* format) { return has_word(readers, format->name); }))
      return;
    warn(options.warn, fmt::format("{} has no effect, as {} {}", flag, name, reason));
  };
  if (options.dtype) {
    check(request.dtype_flag(), options.dtype == DType::kBF16 ? "raw bin npy npz" : "raw bin",
          "has a type of its own");
  }
  constexpr std::string_view kWithFields =
      "npz safetensors parquet arrow hdf5 pgcopy jsonl json csv tsv pgvector text";
  if (!options.vector_field.empty()) check(request.vector_flag(), kWithFields, "has no fields");
  if (!options.id_field.empty()) check(request.id_flag(), kWithFields, "has no fields");
}

Error not_this_format(Input& input, std::string_view description) {
  if (auto stranger = known_stranger(input)) return *stranger;
  return data_error(fmt::format("{}: expected {}, but the file {}", input.name(), description,
                                input.peek(1).empty() ? "is empty" : "does not start as one"));
}

Error unknown_format(Input& input, const ReadRequest& request) {
  return data_error(
      input.name() + ": neither the content nor the name is that of a known format",
      fmt::format("name the format with {}, or describe headerless values with {}{}", request.format_flag(),
                  request.role == Role::kCorpus ? "--dims and " : "", request.dtype_flag()));
}

}  // namespace hrxdb
