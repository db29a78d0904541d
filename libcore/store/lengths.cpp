// Reads lengths, checks them against the vectors of each file, and regroups the segments.
#include "store/lengths.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/errors.h"
#include "base/printing.h"
#include "base/text.h"
#include "formats/documents.h"
#include "formats/list_file.h"
#include "store/file_columns.h"

namespace hrxdb {

std::vector<std::uint32_t> read_lengths(const std::string& path) {
  std::vector<std::uint32_t> lengths;
  auto input = std::make_unique<Input>(path);
  const std::string name = input->name();
  const auto add = [&](std::string_view text) {
    const auto length = parse_row_number(trim(text));
    if (!length || *length > kMaxVectors) {
      throw data_error(fmt::format("{}: the length of row {} is {}, but 1 to {} vectors are expected", name,
                                   lengths.size(), text.empty() ? "null" : excerpt(text), kMaxVectors));
    }
    lengths.push_back(static_cast<std::uint32_t>(*length));
  };
  // A ListReader would pass over a null, and later rows would then get the wrong numbers.
  if (const auto items = read_list_items(input, ListOf::kRows)) {
    for (std::size_t i = 0; i < items->size(); ++i) add((*items)[i]);
    return lengths;
  }
  for (LineReader lines{std::move(input)}; const auto line = lines.next();) {
    if (!trim(*line).empty() && !starts_as_comment(trim(*line))) add(*line);
  }
  return lengths;
}

void set_document_ranges(Segment& segment, std::vector<RowRange> ranges) {
  const auto owner = std::make_shared<std::pair<std::vector<RowRange>, std::shared_ptr<const void>>>(
      std::move(ranges), segment.owner);
  segment.documents = {segment.values, owner->first};
  segment.values = segment.documents.shape();
  segment.owner = owner;
}

void group_by_lengths(Corpus::Impl& corpus, std::span<const std::uint32_t> lengths,
                      const std::string& source) {
  if (corpus.has_documents)
    throw usage_error(fmt::format("{} holds documents already, so it needs no lengths", corpus.name));
  const std::vector<Segment> files = std::exchange(corpus.segments, {});
  if (files.empty() && !lengths.empty())
    throw data_error(
        fmt::format("{}: there is a length for row 0, but {} has no vectors", source, corpus.name));
  corpus.rows = 0;
  corpus.has_ids = false;
  std::size_t row = 0;
  for (const Segment& file : files) {
    const std::uint64_t vectors = file.values.rows;
    const bool is_last = &file == &files.back();
    std::vector<RowRange> ranges;
    std::uint64_t end = 0;
    for (; row < lengths.size() && (end < vectors || is_last); end += lengths[row++]) {
      if (lengths[row] > kMaxVectors)
        throw data_error(fmt::format("{}: row {} {}", source, row, too_many_vectors_problem(lengths[row])));
      if (end + lengths[row] > vectors) {
        const char* hint = is_last ? "" : "a document cannot continue in the next file";
        if (files.size() == 1 && lengths.size() == vectors)
          hint = "the file has a row for each length; if its rows are documents already, give no lengths";
        throw data_error(fmt::format("{}: the lengths do not add up: row {} needs {}, but {} has {} left",
                                     source, row, counted(lengths[row], "vector"), file.name, vectors - end),
                         hint);
      }
      ranges.push_back({end, end + lengths[row]});
    }
    if (end < vectors) {
      throw data_error(fmt::format("{}: the lengths do not add up: row {} has none, but {} has {} left",
                                   source, row, file.name, counted(vectors - end, "vector")));
    }
    const auto columns = std::make_shared<FileColumns>();
    columns->keys = file.columns->keys;
    columns->shared = file.columns->shared;
    Segment segment{.values = file.values,
                    .name = file.name,
                    .owner = file.owner,
                    .columns = columns,
                    .are_bad_rows_settled = file.are_bad_rows_settled,
                    .format = file.format};
    set_document_ranges(segment, std::move(ranges));
    corpus.append(std::move(segment));
  }
}

void refuse_empty_documents(const Corpus::Impl& corpus) {
  if (corpus.skip_bad) return;
  for (const Segment& segment : corpus.segments) {
    const std::span ranges = segment.documents.ranges;
    const auto empty = std::ranges::find_if(ranges, &RowRange::empty);
    if (empty != ranges.end()) throw corpus.bad_row_error(segment.first_row + (empty - ranges.begin()));
  }
}

}  // namespace hrxdb
