// Reads the rows in their own order, a row group on each thread, and writes each to its place in a temporary
// file.
#include "store/copied_rows.h"

#include <algorithm>

#include "base/digest.h"
#include "base/thread_pool.h"
#include "store/file_columns.h"
#include "store/id_sections.h"
#include "store/row_groups.h"

namespace hrxdb {
namespace {

// How much of a mapped file a thread reads before it drops those pages from memory.
constexpr std::uint64_t kReleaseBytes = 8 << 20;

struct CopiedRows {
  std::unique_ptr<MappedFile> values;
  IdBuffer ids;
};

// Where a row of the corpus goes in the copy.
struct Move {
  std::uint64_t from = 0;
  std::uint64_t to = 0;
};

// The moves must be sorted by their source, which is one row group.
void copy_group(const Corpus::Impl& corpus, std::span<const Move> moves, const RowBlock& shape, int file) {
  RowCursor cursor{corpus};
  const std::size_t most_rows = kChunkBytes / shape.row_bytes();
  std::vector<std::byte> decoded(most_rows * shape.row_bytes());
  std::vector<std::byte> run(decoded.size());
  std::uint64_t unreleased_row = moves.empty() ? 0 : moves[0].from;
  while (!moves.empty()) {
    // Write rows that stay neighbours together.
    std::size_t count = 1;
    while (count < moves.size() && moves[count].to == moves[0].to + count &&
           moves[count].from < moves[0].from + most_rows)
      ++count;
    const RowBlock source = cursor.read({moves[0].from, moves[count - 1].from + 1}, decoded.data()).front();
    for (std::size_t i = 0; i < count; ++i) {
      const RowBlock row = source.slice(moves[i].from - moves[0].from, 1);
      std::byte* out = &run[i * shape.row_bytes()];
      row.check();
      if (!corpus.skip_bad && !all_finite(row)) throw corpus.bad_row_error(moves[i].from, "the job");
      if (row.dtype == shape.dtype) {
        std::copy_n(row.data, row.row_bytes(), out);
      } else {
        read_row(row, 0, reinterpret_cast<float*>(out));
      }
    }
    write_all_at(file, moves[0].to * shape.row_bytes(), std::span{run}.first(count * shape.row_bytes()),
                 temporary_folder());
    const std::uint64_t rows_read = moves[count - 1].from + 1 - unreleased_row;
    moves = moves.subspan(count);
    if (source.file != nullptr && (moves.empty() || rows_read * source.stride_bytes >= kReleaseBytes)) {
      source.file->release_pages();
      unreleased_row += rows_read;
    }
  }
}

std::unique_ptr<MappedFile> copy_values(const Corpus::Impl& corpus, std::span<const std::uint64_t> rows,
                                        const RowBlock& shape, const DeviceOptions& device) {
  std::vector<Move> moves(rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i) moves[i] = {rows[i], i};
  std::ranges::sort(moves, {}, &Move::from);
  const std::vector<RowGroup> groups = row_groups(corpus);
  const std::uint64_t bytes =
      groups.empty() ? 0 : std::ranges::max(groups, {}, &RowGroup::cursor_bytes).cursor_bytes();
  Descriptor file = open_temporary_file();
  Parallel{decoding_threads(bytes, device.threads, device.memory_bytes)}.for_each(
      groups.size(), [&](std::size_t i, unsigned /*thread*/) {
        const auto start_of = [&](std::uint64_t row) {
          return std::ranges::lower_bound(moves, row, {}, &Move::from);
        };
        copy_group(corpus, {start_of(groups[i].rows.begin), start_of(groups[i].rows.end)}, shape, file.get());
      });
  return std::make_unique<MappedFile>(file.release(), temporary_folder());
}

std::shared_ptr<Corpus::Impl> empty_like(const Corpus::Impl& from) {
  return std::make_shared<Corpus::Impl>(Corpus::Impl{.dims = from.dims,
                                                     .name = from.name,
                                                     .skip_bad = from.skip_bad,
                                                     .warn = from.warn,
                                                     .facts = from.facts,
                                                     .origins = from.origins,
                                                     .whole_dims = from.whole_dims});
}

}  // namespace

Corpus corpus_of_copy(const RowBlock& values, std::shared_ptr<const void> owner, const Corpus& like) {
  const std::shared_ptr<Corpus::Impl> copy = empty_like(like.impl());
  copy->append({.values = values,
                .name = "a copy",
                .owner = std::move(owner),
                .columns = std::make_shared<FileColumns>(),
                .are_bad_rows_settled = true});
  return Corpus::Impl::share(copy);
}

Corpus copy_of_rows(const Corpus& corpus, std::span<const std::uint64_t> rows, const DeviceOptions& device,
                    CopyIds ids) {
  const Corpus::Impl& from = corpus.impl();
  const auto has_own_type = [&](const Segment& segment) { return segment.values.dtype != from.dtype; };
  RowBlock values{.rows = rows.size(),
                  .dims = from.dims,
                  .dtype = std::ranges::any_of(from.segments, has_own_type) ? DType::kF32 : from.dtype};
  const auto copied = std::make_shared<CopiedRows>();
  copied->values = copy_values(from, rows, values, device);
  values.data = copied->values->bytes().data();
  values.stride_bytes = values.row_bytes();
  values.file = copied->values.get();
  for (std::size_t i = 0; ids == CopyIds::kYes && i < rows.size(); ++i)
    copied->ids.set(i, corpus.id(rows[i]).value_or(""));

  const std::shared_ptr<Corpus::Impl> copy = empty_like(from);
  copy->origins.back().copied_rows = Digest{copy->origins.back().copied_rows}.add_list(rows).value();
  copy->append({.values = values,
                .name = "a copy of " + from.name,
                .owner = copied,
                .ids = copied->ids.finish(rows.size()),
                .columns = std::make_shared<FileColumns>(),
                .are_bad_rows_settled = true});
  return Corpus::Impl::share(copy);
}

}  // namespace hrxdb
