// Matches format names and suffixes, and refuses a suffix that contradicts the chosen format.
#include "records/output/output_format.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "base/errors.h"
#include "base/text.h"
#include "formats/format.h"
#include "io/compression.h"

namespace hrxdb {
namespace {

// Refuses a path whose suffix belongs to another format. Readers trust the suffix for formats with no magic
// number, and would misread the file.
void refuse_other_suffix(std::span<const OutputFormat> formats, const OutputFormat& chosen,
                         const std::string& path) {
  const std::string suffix = Input::suffix_of(path);
  // big-ann-benchmarks names its ground-truth files .ibin, and .bin implies no format.
  if (suffix.empty() || has_word(chosen.suffixes, suffix) || suffix == ".bin" ||
      (chosen.name == "bigann" && suffix == ".ibin"))
    return;
  const auto is_read_as = [&](const InputFormat* format) { return has_suffix(*format, suffix); };
  const auto reader = std::ranges::find_if(all_formats(), is_read_as);
  const bool is_written = std::ranges::any_of(
      formats, [&](const OutputFormat& format) { return has_word(format.suffixes, suffix); });
  if (reader != all_formats().end() ? (*reader)->name == chosen.name : !is_written) return;
  throw usage_error(fmt::format("{}: the suffix is {}, but `format` is {}", path, suffix, chosen.name),
                    fmt::format("end the name in {}", split(chosen.suffixes, ' ').front()));
}

void refuse_compression(const OutputFormat& format, const std::string& path) {
  if (format.may_be_compressed || compression_of(path) == Compression::kNone) return;
  throw usage_error(fmt::format("{}: the suffix is {}, but {} output is never compressed", path,
                                output_suffix(path), format.name),
                    "leave out that suffix, or pipe the output through gzip or zstd");
}

}  // namespace

std::optional<TableFormat> table_format(const OutputFormat& format) {
  if (format.name == kCsvOutput.name) return TableFormat::kCsv;
  if (format.name == kParquetOutput.name) return TableFormat::kParquet;
  return format.name == kArrowOutput.name ? std::optional{TableFormat::kArrow} : std::nullopt;
}

std::optional<TableFormat> table_format_of(const std::string& path) {
  for (const OutputFormat& format : {kCsvOutput, kParquetOutput, kArrowOutput}) {
    if (!has_word(format.suffixes, Input::suffix_of(path))) continue;
    refuse_compression(format, path);
    return table_format(format);
  }
  return std::nullopt;
}

std::vector<std::string> names_of(std::span<const OutputFormat> formats) {
  std::vector<std::string> names;
  for (const OutputFormat& format : formats) names.emplace_back(format.name);
  return names;
}

std::size_t choose_output_format(std::span<const OutputFormat> formats, const std::string& name,
                                 const std::string& path, std::size_t fallback) {
  const std::string suffix = Input::suffix_of(path);
  if (name.empty() && suffix.empty()) {
    refuse_compression(formats[fallback], path);
    return fallback;
  }
  for (std::size_t i = 0; i < formats.size(); ++i) {
    if (name.empty() ? has_word(formats[i].suffixes, suffix) : formats[i].name == name) {
      refuse_compression(formats[i], path);
      refuse_other_suffix(formats, formats[i], path);
      return i;
    }
  }
  const std::string choices = fmt::format("{}", fmt::join(names_of(formats), ", "));
  if (!name.empty()) {
    throw usage_error(fmt::format("\"{}\" is not an output format here; expected one of {}", name, choices));
  }
  throw usage_error(fmt::format("{}: the suffix {} names no output format here", path, suffix),
                    "give `format`, with one of " + choices);
}

void refuse_known_suffix(const std::string& role, const std::string& path, std::string_view own,
                         const std::string& hint) {
  // Suffixes that imply a format, besides those of the input formats. Unknown ones are allowed, as a
  // temporary file may have any.
  constexpr std::string_view kKnown = ".hrxi .txt .trec .bigann .gz .zst .svg .png .jpg .pdf .html";
  const std::string suffix = output_suffix(path);
  const auto claims = [&](const InputFormat* format) { return has_suffix(*format, suffix); };
  if (suffix.empty() || suffix == own) return;
  if (!has_word(kKnown, suffix) && std::ranges::none_of(all_formats(), claims)) return;
  throw usage_error(fmt::format("{}: the suffix is {}, but {} is an {} file", path, suffix, role, own), hint);
}

void check_header(bool has_header, const OutputFormat& format) {
  if (!has_header || format.name == kTsvOutput.name || format.name == kCsvOutput.name) return;
  throw usage_error(fmt::format("`output_header` goes with tsv output, but the format is {}", format.name),
                    "use `format` tsv");
}

std::string output_suffix(const std::string& path) {
  return lower_case(std::filesystem::path{path}.extension().string());
}

bool same_place(const std::string& a, const std::string& b) {
  std::error_code error;
  const auto resolve = [&](const std::string& path) {
    return std::filesystem::weakly_canonical(std::filesystem::absolute(path, error), error);
  };
  return a == b || (resolve(a) == resolve(b) && !error);
}

}  // namespace hrxdb
