// The table of input formats, and the detection that picks one for a file.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "formats/reader.h"
#include "io/input.h"

namespace hrxdb {

// What the start of an input says about one format.
enum class Evidence : std::uint8_t {
  kAgainst,    // It cannot be this format.
  kNone,       // The content says nothing, so only a suffix or an option can select this format.
  kPlausible,  // It looks right, but so might a file of another format.
  kCertain,    // It has the magic number, or something just as reliable.
};

class TableFile;

struct InputFormat {
  std::string_view name;      // As ReadOptions::format takes it.
  std::string_view suffixes;  // Lower case, with dots, separated by spaces: ".jsonl .ndjson .json".
  // Must not consume input. Nor may it wait for more bytes than it needs, because a query on a pipe may be
  // one short line.
  Evidence (*probe)(Input& input);
  std::unique_ptr<Reader> (*open)(std::unique_ptr<Input> input, const ReadRequest& request);
  // Set for a format whose rows and columns can be read separately, and later.
  std::shared_ptr<const TableFile> (*open_table)(std::unique_ptr<Input> input,
                                                 const ReadRequest& request) = nullptr;
};

// A probe for a format that always starts with the same bytes.
template <const std::string_view& kMagic>
Evidence probe_magic(Input& input) {
  return input.starts_with(kMagic) ? Evidence::kCertain : Evidence::kAgainst;
}

// An `open` function that just constructs a reader.
template <typename ReaderType>
std::unique_ptr<Reader> open_as(std::unique_ptr<Input> input, const ReadRequest& request) {
  return std::make_unique<ReaderType>(std::move(input), request);
}

// Each format's source file defines its InputFormat, and format.cpp lists them.
std::span<const InputFormat* const> all_formats();

// Returns the format that the request names, or else the one that matches the input best; see FormatMatch in
// format.cpp. Throws if there is none.
const InputFormat& detect_format(Input& input, const ReadRequest& request);

// "-" is stdin.
std::unique_ptr<Reader> open_reader(const std::string& path, const ReadRequest& request);
std::unique_ptr<Reader> open_reader(std::unique_ptr<Input> input, const ReadRequest& request);

// Warns about options that have no effect on any of these formats, such as `id_field` for an .npy file.
void warn_of_idle_options(std::span<const InputFormat* const> formats, const ReadRequest& request,
                          const std::string& name);

// An unknown name is a usage error.
const InputFormat& format_named(std::string_view name);
// `suffix` is in the form that Input::suffix() returns, such as ".npy".
bool has_suffix(const InputFormat& format, std::string_view suffix);

// The error for a file that lacks the magic number of the format that its suffix or an option selected.
Error not_this_format(Input& input, std::string_view description);
// The error for a file that matches no format.
Error unknown_format(Input& input, const ReadRequest& request);

}  // namespace hrxdb
