// The Corpus methods that join segments, locate a row among them, and read its values or id.
#include "hrxdb/corpus.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/errors.h"
#include "base/names.h"
#include "base/printing.h"
#include "base/text.h"
#include "base/thread_pool.h"
#include "formats/documents.h"
#include "formats/id_file.h"
#include "store/corpus_impl.h"
#include "store/file_columns.h"
#include "store/input_rules.h"
#include "store/row_groups.h"

namespace hrxdb {

void Corpus::Impl::append(Segment segment) {
  if (segments.empty()) dtype = segment.values.dtype;
  if (segment.values.rows == 0) return;
  if (segments.empty()) has_documents = !segment.documents.empty();
  if (has_documents == segment.documents.empty()) throw mixed_rows_error(segment.name, !has_documents);
  dtype = common_type(dtype, segment.values.dtype);
  segment.first_row = rows;
  rows += segment.values.rows;
  has_ids = has_ids || segment.has_ids();
  has_tables = has_tables || segment.table;
  segments.push_back(std::move(segment));
}

void Corpus::Impl::refuse_unsettled_bad_rows() const {
  constexpr std::size_t kTaskRows = 4096;
  Parallel parallel;
  for (const Segment& segment : segments) {
    if (!skip_bad || segment.are_bad_rows_settled) continue;
    std::vector<std::uint64_t> first_bad(parallel.size(), UINT64_MAX);
    parallel.for_each_slice(segment.values.rows, kTaskRows, [&](Slice task, unsigned thread) {
      for (std::uint64_t row = task.begin; row < std::min(task.end, first_bad[thread]); ++row) {
        segment.vectors_of(row).check();
        if (!is_good_document(segment.vectors_of(row))) first_bad[thread] = row;
      }
    });
    if (const std::uint64_t row = std::ranges::min(first_bad); row != UINT64_MAX)
      throw bad_row_error(segment.first_row + row);
  }
}

std::uint64_t Corpus::Impl::id_bytes() const {
  std::uint64_t bytes = 0;
  for (const Segment& segment : segments) {
    bytes += segment.ids.ends.size_bytes() + segment.ids.bytes.size();
    if (segment.id_file && segment.first_id == 0) bytes += segment.id_file->bytes();
  }
  return bytes;
}

void Corpus::Impl::refuse_documents(std::string_view work) const {
  if (!has_documents) return;
  throw usage_error(
      fmt::format("{} holds documents of several vectors, but {} takes only rows of one vector", name, work),
      "documents can be searched exactly, with `metric` maxsim");
}

std::vector<RowBlock> Corpus::Impl::blocks() const {
  refuse_documents();
  if (has_tables) decode(row_groups(*this));
  std::vector<RowBlock> result(segments.size());
  std::ranges::transform(segments, result.begin(), &Segment::values);
  return result;
}

const Segment& Corpus::Impl::segment_of(std::uint64_t row) const {
  if (row >= rows) throw data_error(fmt::format("there is no row {}: {} has {} rows", row, name, rows));
  return *std::prev(std::ranges::upper_bound(segments, row, {}, &Segment::first_row));
}

std::string Corpus::Impl::place(std::uint64_t row) const {
  const Segment& segment = segment_of(row);
  if (segment.first_row == 0) return fmt::format("{}: row {}", segment.name, row);
  return fmt::format("{}: row {} (row {} of the corpus)", segment.name, row - segment.first_row, row);
}

Error Corpus::Impl::bad_row_error(std::uint64_t row, std::string_view work) const {
  const Segment& segment = segment_of(row);
  const bool is_empty = segment.vectors_of(row - segment.first_row).rows == 0;
  return data_error(
      place(row) + " " + (is_empty ? kNoVectorsProblem : "holds NaN or infinity, but values must be finite"),
      fmt::format("`skip_bad` leaves such rows out of {}", work));
}

std::string Corpus::Impl::skipped_rows_warning(std::uint64_t count, std::uint64_t first_row) const {
  return fmt::format("skipped {} with bad values; the first is {}", counted(count, "row"), place(first_row));
}

std::optional<std::size_t> Segment::table_id_field() const {
  return table && !id_file ? table->id_field : std::nullopt;
}

IdView Segment::own_ids() const {
  const auto field = table_id_field();
  if (!field) return ids;
  const auto read = [&] {
    IdList all;
    for (std::size_t group = 0; group < table->groups.size(); ++group) {
      const auto cursor = table->read_column(*field, group);
      while (const auto cells = cursor->next())
        cells->for_each([&](const Datum& id) { all.push_back(id_text(id, name)); });
    }
    return all;
  };
  return columns->table_ids.get(read).view();
}

std::string_view Segment::id(std::uint64_t index) const {
  return id_file ? (*id_file)[first_id + index] : own_ids()[index];
}

Corpus Corpus::concatenate(std::span<const Corpus> parts) {
  if (parts.empty()) throw usage_error("a corpus needs at least one part");
  const Impl& first = parts.front().impl();
  auto impl = std::make_shared<Impl>(Impl{.dtype = first.dtype, .name = first.name});
  CommonDims dims;
  for (const Corpus& part : parts) {
    dims.admit({.dims = part.dims()}, part.name());
    impl->dims = dims.get();
    if (impl->whole_dims == 0) impl->whole_dims = part.impl().whole_dims;
    impl->skip_bad = impl->skip_bad || part.impl().skip_bad;
    if (!impl->warn) impl->warn = part.impl().warn;
    for (const Segment& segment : part.impl().segments) impl->append(segment);
    merge_facts(impl->facts, part.impl().facts);
    impl->origins.insert(impl->origins.end(), part.impl().origins.begin(), part.impl().origins.end());
  }
  impl->refuse_unsettled_bad_rows();
  return Corpus{std::move(impl)};
}

std::uint64_t Corpus::rows() const { return impl_->rows; }
std::uint32_t Corpus::dims() const { return impl_->dims; }
DType Corpus::dtype() const { return impl_->dtype; }
const std::string& Corpus::name() const { return impl_->name; }
bool Corpus::has_documents() const { return impl_->has_documents; }
std::optional<Metric> Corpus::metric() const {
  if (has_documents()) return Metric::kMaxSim;
  const std::string& stated = impl_->facts.metric;
  if (const auto metric = parse_metric(stated); metric || stated.empty()) return metric;
  throw usage_error(fmt::format("{}: the file says that its metric is {}, which is not one of ours", name(),
                                excerpt(stated)),
                    "choose one with `metric`");
}

bool Corpus::has_ids() const { return impl_->has_ids; }

std::optional<std::string_view> Corpus::id(std::uint64_t row) const {
  const Segment& segment = impl_->segment_of(row);
  const std::string_view text = segment.id(row - segment.first_row);
  return text.empty() ? std::nullopt : std::optional{text};
}

std::vector<float> Corpus::vectors_of(std::uint64_t row) const {
  const Segment& segment = impl_->segment_of(row);
  decode_groups_of(*impl_, {&row, 1});
  const RowBlock vectors = segment.vectors_of(row - segment.first_row);
  std::vector<float> values(vectors.rows * dims());
  for (std::uint64_t i = 0; i < vectors.rows; ++i) read_row(vectors, i, &values[i * dims()]);
  return values;
}

void Corpus::gather(std::span<const std::uint64_t> rows, std::span<float> values) const {
  impl_->refuse_documents();
  if (values.size() != rows.size() * dims()) {
    throw usage_error(fmt::format("gather was given room for {} values, but {} rows have {}", values.size(),
                                  rows.size(), rows.size() * dims()));
  }
  decode_groups_of(*impl_, rows);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const Segment& segment = impl_->segment_of(rows[i]);
    read_row(segment.values, rows[i] - segment.first_row, &values[i * dims()]);
  }
}

}  // namespace hrxdb
