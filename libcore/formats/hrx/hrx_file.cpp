// Checks that the sections of an .hrx file fit its header, and reads the file like any other input format.
#include "formats/hrx/hrx_file.h"

#include <fmt/core.h>

#include <utility>

#include "base/bytes.h"
#include "base/errors.h"
#include "base/names.h"
#include "base/text.h"
#include "formats/binary/array_reader.h"
#include "formats/binary/formats.h"
#include "formats/documents.h"

namespace hrxdb {
namespace {

class HrxReader final : public Reader {
 public:
  explicit HrxReader(hrx::HrxFile file) : file_{std::move(file)} {
    const RowBlock& values = file_.vectors();
    if (file_.find(hrx::kDocumentEnds)) {
      const auto owner = std::make_shared<std::pair<std::vector<RowRange>, std::shared_ptr<const void>>>(
          file_.read_document_ranges(), file_.mapping());
      const DocumentBlock documents{values, owner->first};
      rows_ = read_mapped_documents(
          {.values = documents.shape(), .ids = file_.ids(), .owner = owner, .documents = documents});
    } else {
      rows_ = read_array(Payload::part_of(file_.mapping(), {values.data, values.rows * values.row_bytes()}),
                         {.type = ValueType::of(values.dtype), .rows = values.rows, .dims = values.dims},
                         {file_.ids(), file_.mapping()});
    }
    const auto text_of = [&](std::string_view name) {
      file_.verify(name);
      return as_chars(file_.find(name).value_or(std::span<const std::byte>{}));
    };
    facts.metric = text_of(hrx::kMetric);
    for (const std::string_view name : split(text_of(hrx::kValueNames), '\n')) {
      if (!name.empty()) facts.value_names.emplace_back(name);
    }
  }

  // A caller that reads every row can afford to verify them all. Otherwise ingest would copy damaged data
  // into a new file with valid checksums.
  std::optional<RowChunk> next() override {
    if (!std::exchange(verified_, true)) file_.verify();
    return rows_->next();
  }
  std::optional<MappedRows> map() override {
    std::optional<MappedRows> rows = rows_->map();
    file_.verify(hrx::kRowsChecksum);
    const auto checksum = file_.find(hrx::kRowsChecksum);
    if (checksum && checksum->size() == sizeof(std::uint64_t)) {
      rows->checksum = load<std::uint64_t>(checksum->data());
    }
    return rows;
  }
  [[nodiscard]] bool declares_bad_rows() const override { return file_.header().bad_rows != 0; }
  [[nodiscard]] std::optional<std::span<const std::byte>> section(std::string_view name) const override {
    return file_.find(name);
  }

 private:
  hrx::HrxFile file_;
  std::unique_ptr<Reader> rows_;
  bool verified_ = false;
};

Evidence probe_hrx(Input& input) {
  return input.starts_with(hrx::kCorpusFile.magic) ? Evidence::kCertain : Evidence::kAgainst;
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): the table sets the signature.
std::unique_ptr<Reader> open_hrx(std::unique_ptr<Input> input, const ReadRequest& request) {
  hrx::HrxFile file{*input};
  if (file.find(hrx::kDocumentEnds) && !request.takes_documents)
    throw data_error(input->name() + " holds documents of several vectors, but plain rows are expected here");
  return hrx::read_rows(std::move(file));
}

}  // namespace

hrx::HrxFile::HrxFile(Input& input) : Container{input, kCorpusFile} {
  expect_known([](std::string_view name) {
    return name == kVectors || name == kDocumentEnds || name == kIdEnds || name == kIdBytes;
  });
  const auto dtype = parse_dtype(header().dtype.view());
  if (!dtype || dtype == DType::kF64) {
    throw too_new(fmt::format("values of type '{}'", header().dtype.view()));
  }
  if (header().rows != 0 || header().dims != 0) check_dims(mapping()->path(), header().dims);
  const std::size_t row_bytes = header().dims * value_bytes(*dtype);
  const auto values = find(kVectors);
  std::uint64_t vector_count = header().rows;
  if (const auto documents = find(kDocumentEnds)) {
    if (header().rows == 0 || documents->size() != saturating_multiply(header().rows, sizeof(std::uint64_t)))
      throw damaged("there is not one length for each document");
    verify(kDocumentEnds);
    vector_count = items_in<std::uint64_t>(*documents).back();
  }
  if (!values || values->size() != saturating_multiply(vector_count, row_bytes)) {
    throw damaged("the vectors do not have the header's shape");
  }
  vectors_ = {values->data(), vector_count, header().dims, *dtype, row_bytes, mapping().get()};

  const auto ends = find(kIdEnds);
  const auto text = find(kIdBytes);
  if (!ends && !text) return;
  if (!ends || !text || ends->size() != header().rows * sizeof(std::uint64_t)) {
    throw damaged("there is not one id for each row");
  }
  ids_ = {items_in<std::uint64_t>(*ends), as_chars(*text), mapping().get()};
}

std::vector<RowRange> hrx::HrxFile::read_document_ranges() const {
  std::vector<RowRange> ranges;
  std::uint64_t begin = 0;
  for (const std::uint64_t end :
       items_in<std::uint64_t>(find(kDocumentEnds).value_or(std::span<const std::byte>{}))) {
    if (end < begin || end - begin > kMaxVectors) throw damaged("a document has an impossible length");
    ranges.push_back({std::exchange(begin, end), end});
  }
  return ranges;
}

std::unique_ptr<Reader> hrx::read_rows(HrxFile file) { return std::make_unique<HrxReader>(std::move(file)); }

const InputFormat kHrxFormat{"hrx", ".hrx", probe_hrx, open_hrx};

}  // namespace hrxdb
