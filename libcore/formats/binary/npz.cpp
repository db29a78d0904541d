// NumPy's .npz: a ZIP archive of .npy files.
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/errors.h"
#include "formats/binary/formats.h"
#include "formats/binary/named_arrays.h"
#include "formats/binary/npy.h"
#include "formats/binary/zip.h"
#include "formats/column_file.h"
#include "formats/field_choice.h"

namespace hrxdb {
namespace {

constexpr std::string_view kSuffix = ".npy";

IdList read_ids(std::unique_ptr<Input> input) {
  ColumnFile file{std::move(input)};
  IdList ids;
  for (Datum id = file.next(); id.kind != Datum::Kind::kAbsent; id = file.next()) ids.push_back(id.text);
  file.expect_count(ids.size(), "the archive");
  return ids;
}

// Gives the rows their kept fields from the archive's other arrays.
class RowsWithFields final : public Reader {
 public:
  RowsWithFields(std::unique_ptr<Reader> rows, std::vector<ColumnFile> fields, std::string name)
      : rows_{std::move(rows)}, fields_{std::move(fields)}, name_{std::move(name)} {}

  std::optional<Chunk> next() override {
    std::optional<Chunk> chunk = rows_->next();
    if (!chunk) {
      for (ColumnFile& field : fields_) field.expect_count(count_, name_);
      return chunk;
    }
    kept_.clear();
    for (; count_ < chunk->first_row + chunk->values.rows; ++count_) {
      for (ColumnFile& field : fields_) kept_.push_back(field.next());
    }
    chunk->kept = &kept_;
    return chunk;
  }

 private:
  std::unique_ptr<Reader> rows_;
  std::vector<ColumnFile> fields_;
  std::string name_;
  DatumList kept_;
  std::uint64_t count_ = 0;
};

std::vector<ZipMember> list_arrays(const MappedFile& archive) {
  std::vector<ZipMember> members = list_zip(archive);
  if (std::ranges::any_of(members, [](const ZipMember& member) { return member.name.ends_with(".pkl"); })) {
    throw data_error(archive.path() + ": this is a PyTorch file, a pickle, which is never loaded",
                     "save the vectors with numpy.save or safetensors");
  }
  std::erase_if(members, [](const ZipMember& member) { return !member.name.ends_with(kSuffix); });
  if (members.empty()) {
    throw data_error(archive.path() + ": the ZIP archive holds no .npy files", "unzip it first");
  }
  return members;
}

Evidence probe_npz(Input& input) {
  return input.starts_with("PK\3\4") ? Evidence::kCertain : Evidence::kAgainst;
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): the table sets the signature.
std::unique_ptr<Reader> open_npz(std::unique_ptr<Input> input, const ReadRequest& request) {
  if (!input->starts_with("PK")) throw not_this_format(*input, "a NumPy .npz file");
  const auto archive = input->map_rest();
  const std::vector<ZipMember> members = list_arrays(*archive);
  std::vector<NamedArray> arrays;
  std::string pickled;
  for (const ZipMember& member : members) {
    const NpyHeader header = NpyHeader::read(*open_zip_member(archive, member));
    arrays.push_back({member.name.substr(0, member.name.size() - kSuffix.size()), header.shape,
                      header.value_type(), NpyStringType::parse(header.descr).has_value()});
    if (header.is_pickle()) pickled = arrays.back().name;
  }
  const ArrayChoice choice = choose_arrays(arrays, request, input->name());
  if (!choice.ids && !pickled.empty() && request.options.ids_path.empty()) {
    warn(request.options.warn,
         fmt::format("{}: '{}' is pickled, so it is not loaded; save ids with dtype=str", input->name(),
                     pickled));
  }

  const ZipMember& member = members[choice.vectors];
  auto content = open_zip_member(archive, member);
  ArrayLayout layout = NpyHeader::read(*content).layout(content->name(), request);
  Payload payload = Payload::rest_of(std::move(content));
  if (!member.deflated) payload = Payload::part_of(archive, member.data.subspan(payload.header_bytes));
  auto rows = read_array(
      std::move(payload), std::move(layout),
      choice.ids ? SharedIds::of(read_ids(open_zip_member(archive, members[*choice.ids]))) : SharedIds{});
  if (request.keep.empty()) return rows;

  std::vector<Field> fields(arrays.size());
  std::ranges::transform(arrays, fields.begin(), [](const NamedArray& array) { return Field{array.name}; });
  std::vector<ColumnFile> kept;
  for (const std::size_t index : select_kept_fields(fields, request, input->name())) {
    kept.emplace_back(open_zip_member(archive, members[index]));
  }
  return std::make_unique<RowsWithFields>(std::move(rows), std::move(kept), input->name());
}

}  // namespace

const Format kNpzFormat{"npz", ".npz", probe_npz, open_npz};

}  // namespace hrxdb
