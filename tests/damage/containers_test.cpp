// Damage to the .hrx and .hrxi files of tests/compat, which have every kind of section, value and index.
//
// With HRXDB_TEST_DAMAGE=all every byte of each file takes its turn. Otherwise those do that are in the
// header's fields or at the edges of sections, and a sample of the others.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <memory>

#include "damage/victim.h"
#include "hrxdb/files.h"
#include "hrxdb/hrxdb.h"
#include "index/index_file.h"
#include "support/folder.h"

namespace damage {
namespace {

namespace fs = std::filesystem;
using namespace hrxdb;

const DeviceOptions kDevice{.device = "cpu", .threads = 1};

// A copy of one of those files. The corpus of the index NAME.TYPE.hrxi is NAME.hrx.
struct Stored {
  Stored(const fs::path& original, const std::string& copy) : victim{copy} {
    const std::string name = original.filename();
    if (name.ends_with(".hrxi")) {
      indexed = Corpus::open({original.parent_path() / (name.substr(0, name.find('.')) + ".hrx")});
    }
    Input input{copy};
    const hrx::Container container{input, indexed ? hrx::kIndexFile : hrx::kCorpusFile};
    header_bytes = container.header().header_bytes;
    sections.assign(container.sections().begin(), container.sections().end());
  }

  void open() const {
    if (indexed) {
      Index::open(victim.path());
    } else {
      Corpus::open({victim.path()});
    }
  }

  // As hrxdb-info --verify does.
  void verify() const {
    CallbackSink<FileDescription> ignored{[](const FileDescription&) {}};
    describe({victim.path()}, {}, true, ignored);
  }

  // Those that are tested, of the offsets from `begin` to `end`.
  [[nodiscard]] Offsets offsets(std::size_t begin, std::size_t end) const {
    Offsets offsets = offsets_in(begin, end);
    if (std::getenv("HRXDB_TEST_DAMAGE") != nullptr) return offsets;
    std::erase_if(offsets, [&](std::size_t offset) {
      const auto at_edge = [&](const hrx::Section& section) {
        const auto touches = [&](std::size_t edge) { return offset == edge || offset + 1 == edge; };
        return touches(section.offset) || touches(section.offset + section.bytes);
      };
      return offset >= sizeof(hrx::Header) + sections.size() * sizeof(hrx::Section) && offset % 61 != 0 &&
             std::ranges::none_of(sections, at_edge);
    });
    return offsets;
  }

  Victim victim;
  std::optional<Corpus> indexed;
  std::size_t header_bytes = 0;
  std::vector<hrx::Section> sections;
};

void for_each_file(const std::function<void(Stored&)>& test) {
  fixture::Folder folder;
  std::size_t count = 0;
  for (const fs::path& path : fs::recursive_directory_iterator{HRXDB_GOLDEN_FOLDER}) {
    if (path.extension() != ".hrx" && path.extension() != ".hrxi") continue;
    Stored file{path, folder.write(path.filename(), content_of(path))};
    test(file);
    file.verify();
    ++count;
  }
  REQUIRE(count > 0);
}

std::vector<float> query_for(const Corpus& corpus) {
  std::vector<float> query(corpus.dims());
  for (std::size_t i = 0; i < query.size(); ++i) query[i] = static_cast<float>(i % 5) - 1.5F;
  return query;
}

std::string hits_of(Searcher searcher, const Corpus& corpus, Metric metric = Metric::kCosine) {
  Results results;
  searcher.search(query_for(corpus), {.metric = metric, .k = 3}, results);
  std::string text;
  for (const Hit& hit : results.hits(0)) text += fmt::format("{}={} ", hit.row, hit.score);
  return text;
}

// The answers to questions that, between them, rest on every section.
std::string answers_from(const Corpus& corpus) {
  std::string text;
  if (corpus.rows() == 0) return text;
  for (std::uint64_t row = 0; row < corpus.rows(); ++row) {
    const std::string_view id = corpus.id(row).value_or("");
    text += fmt::format("{}:{} ", id, fmt::join(corpus.rows_of(id), ","));
  }
  for (const Column& column : columns_named(corpus, {"*"})) {
    const char* value = column.type() == ColumnType::kString    ? "'a'"
                        : column.type() == ColumnType::kBoolean ? "true"
                                                                : "1";
    const std::string name = "`" + column.name() + "`";
    const std::string test = column.type() == ColumnType::kJson ? "'a' in " + name : name + " = " + value;
    text += fmt::format("{} {} ", fmt::join(*column.groups(), ","), rows_passing(corpus, test, 1).count());
  }
  for (const Sketch sketch : {Sketch::k4Bits, Sketch::k8Bits}) {
    DeviceOptions device = kDevice;
    device.sketch = sketch;
    text +=
        hits_of(Searcher{corpus, device}, corpus, corpus.has_documents() ? Metric::kMaxSim : Metric::kCosine);
  }
  return text;
}

TEST_CASE("a file that is cut short is refused") {
  for_each_file([](Stored& file) {
    file.victim.cut(file.offsets(0, file.victim.size()), [&] {
      REQUIRE(refusal_of([&] { file.open(); }));
      REQUIRE(refusal_of([&] { file.verify(); }));
    });
  });
}

TEST_CASE("a file with any byte of its header changed is refused") {
  for_each_file([](Stored& file) {
    const auto is_refused = [&] { REQUIRE(refusal_of([&] { file.open(); })); };
    file.victim.change(file.offsets(0, file.header_bytes), 1, is_refused);
    // The checksum guards the rest, but these fields are acted on before it is checked.
    for (unsigned mask = 2; mask < 256; ++mask) {
      file.victim.change(offsets_in(0, offsetof(hrx::Header, checksum)), mask, is_refused);
    }
  });
}

TEST_CASE("verifying finds any changed byte, in the padding too") {
  for_each_file([](Stored& file) {
    file.victim.change(file.offsets(0, file.victim.size()), 0x10,
                       [&] { REQUIRE(refusal_of([&] { file.verify(); })); });
  });
}

TEST_CASE("a changed section is refused or changes no answer, and a changed index is always refused") {
  for_each_file([](Stored& file) {
    const auto answers = [&] {
      if (!file.indexed) return answers_from(Corpus::open({file.victim.path()}));
      const Index index = Index::open(file.victim.path());
      return hits_of(index.searcher(*file.indexed, {}, kDevice), *file.indexed, index.metric());
    };
    const std::string expected = answers();
    for (const hrx::Section& section : file.sections) {
      file.victim.change(file.offsets(section.offset, section.offset + section.bytes), 0xC1, [&] {
        std::string found;
        if (refusal_of([&] { found = answers(); })) return;
        REQUIRE(found == expected);
        REQUIRE_FALSE(file.indexed);
      });
    }
  });
}

TEST_CASE("a file from a newer version is refused by name") {
  for_each_file([](Stored& file) {
    file.victim.change({offsetof(hrx::Header, version)}, 1 ^ 9, [&] {
      const std::string expected = fs::path{file.victim.path()}.extension().string() + " version 9";
      CHECK(refusal_of([&] { file.open(); }).value_or("").find("newer hrxdb, for " + expected) !=
            std::string::npos);
    });
  });
}

}  // namespace
}  // namespace damage
