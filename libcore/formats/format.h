// The table of input formats, and how a file finds its reader.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "formats/reader.h"

namespace hrxdb {

class Input;

// What the start of an input says about one format.
enum class Evidence : std::uint8_t {
  kAgainst,    // It cannot be this format.
  kNone,       // The format has no marks, so only a name or an option can choose it.
  kPlausible,  // It looks right, but so might a file of another format.
  kCertain,    // A magic number, or as good as one.
};

struct Format {
  std::string_view name;      // As ReadOptions::format takes it.
  std::string_view suffixes;  // Lower case, with dots, separated by spaces: ".jsonl .ndjson .json".
  // Only peeks. On a pipe it waits for no more bytes than it needs, since a query may be a short line.
  Evidence (*probe)(Input& input);
  std::unique_ptr<Reader> (*open)(std::unique_ptr<Input> input, const ReadRequest& request);
};

// Each format's file defines its rows of the table, and format.cpp lists them.
std::span<const Format* const> all_formats();

// The format that the request names. Failing that, the earliest in the table that is certain; else that
// has the input's suffix and is not ruled out; else raw, if the request gives a shape and a type; else
// that is plausible; else that has the suffix, so that its reader can say what is wrong.
const Format& detect_format(Input& input, const ReadRequest& request);

// "-" is stdin.
std::unique_ptr<Reader> open_reader(const std::string& path, const ReadRequest& request);
std::unique_ptr<Reader> open_reader(std::unique_ptr<Input> input, const ReadRequest& request);

// Warns of each option that none of these formats reads. `name` stands for their files.
void warn_of_idle_options(std::span<const Format* const> formats, const ReadRequest& request,
                          const std::string& name);

// An unknown name is a usage error.
const Format& format_named(std::string_view name);
// `suffix` is as Input::suffix() gives it.
bool has_suffix(const Format& format, std::string_view suffix);

}  // namespace hrxdb
