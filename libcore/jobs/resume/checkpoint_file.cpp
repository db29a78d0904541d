// Reads and writes a checkpoint file, and explains how a job differs from the one that wrote it.
#include "jobs/resume/checkpoint_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <utility>

#include "base/bytes.h"
#include "base/checksum.h"
#include "base/errors.h"
#include "base/mapped_file.h"
#include "base/text.h"
#include "io/output_file.h"

namespace hrxdb {
namespace {

using Fact = JobIdentity::Fact;
using Word = std::uint64_t;

// The first line is this title followed by the version.
constexpr std::string_view kTitle = "hrxdb checkpoint ";
constexpr unsigned kVersion = 1;

std::string first_line() { return fmt::format("{}{}\n", kTitle, kVersion); }

void refuse_newer(const std::string& path, std::string_view content) {
  if (!content.starts_with(kTitle)) return;
  unsigned version = 0;
  std::from_chars(content.data() + kTitle.size(), content.data() + content.size(), version);
  if (version <= kVersion) return;
  throw cannot_resume(
      path, fmt::format("it needs a newer hrxdb, for checkpoint version {} (the newest known is {})", version,
                        kVersion));
}

std::string describe(const Fact* fact, const std::string& name) {
  return fact == nullptr ? "no " + name : std::string{trim(name + " " + fact->value)};
}

void expect_facts(const std::string& path, std::string_view lines, std::span<const Fact> facts) {
  std::vector<Fact> saved;
  for (const std::string_view line : split(lines, '\n')) {
    const std::vector<std::string_view> cells = split(line, '\t');
    saved.push_back({std::string{cells.front()}, std::string{cells.back()}});
  }
  // Both lists are in the same order, so the first mismatch shows which fact was added, dropped or changed.
  const auto same = [](const Fact& a, const Fact& b) { return a.name == b.name && a.value == b.value; };
  const auto [then, now] = std::ranges::mismatch(saved, facts, same);
  if (then == saved.end() && now == facts.end()) return;

  const auto find = [](std::span<const Fact> list, const std::string& name) {
    const auto found = std::ranges::find(list, name, &Fact::name);
    return found == list.end() ? nullptr : &*found;
  };
  const bool dropped = now == facts.end() || (then != saved.end() && find(facts, then->name) == nullptr);
  const std::string& name = dropped ? then->name : now->name;
  const Fact* const before = find(saved, name);
  const Fact* const after = find(facts, name);
  if (after != nullptr && !after->path.empty()) {
    throw cannot_resume(
        path, fmt::format("it was made {} {}", before != nullptr ? "from another file than" : "without",
                          after->path));
  }
  throw cannot_resume(path, fmt::format("it was made with {}, but this run has {}", describe(before, name),
                                        describe(after, name)));
}

}  // namespace

CheckpointFile CheckpointFile::read(const std::string& path, std::span<const Fact> facts) {
  const MappedFile mapping{path};
  std::string_view rest = as_chars(mapping.bytes());
  const auto require = [&](bool sound) {
    if (!sound) throw cannot_resume(path, "it is damaged");
  };
  refuse_newer(path, rest);
  require(rest.starts_with(first_line()) && rest.size() >= first_line().size() + sizeof(Word));
  rest.remove_suffix(sizeof(Word));
  require(Checksum{}.add(rest.data(), rest.size()).value() == load<Word>(rest.data() + rest.size()));
  rest.remove_prefix(first_line().size());

  const std::size_t gap = rest.find("\n\n");
  require(gap != std::string_view::npos);
  expect_facts(path, rest.substr(0, gap), facts);
  rest.remove_prefix(gap + 2);

  const auto take = [&] {
    require(rest.size() >= sizeof(Word));
    return load<Word>(std::exchange(rest, rest.substr(sizeof(Word))).data());
  };
  CheckpointFile file{.position = {take()}, .bad_queries = take()};
  for (Word count = take(); count > 0; --count) file.outputs.push_back({take(), take()});
  while (!rest.empty()) file.position.state.push_back(take());
  return file;
}

void CheckpointFile::write(const std::string& path, std::span<const Fact> facts) const {
  OutputFile file{path, OutputFile::Content::kBinary};
  file.make_private();  // It quotes the job's options, and may hold hits.
  Checksum checksum;
  const auto put = [&](std::string_view bytes) {
    checksum.add(bytes.data(), bytes.size());
    file.write(bytes);
  };
  const auto put_words = [&](const std::vector<Word>& words) {
    put(as_chars(std::as_bytes(std::span{words})));
  };
  put(first_line());
  for (const Fact& fact : facts) put(fact.name + "\t" + fact.value + "\n");
  put("\n");
  put_words({position.done, bad_queries, outputs.size()});
  for (const Prefix& output : outputs) put_words({output.bytes, output.checksum});
  put_words(position.state);
  put_words({checksum.value()});
  file.commit();
}

Error cannot_resume(const std::string& path, const std::string& reason) {
  return data_error(fmt::format("{}: cannot resume: {}", path, reason),
                    "give the inputs and options that the job started with, or drop `resume` to start again");
}

}  // namespace hrxdb
