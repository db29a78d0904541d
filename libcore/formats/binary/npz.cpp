// NumPy's .npz: a ZIP archive of .npy files.
#include <algorithm>
#include <utility>

#include "base/errors.h"
#include "formats/binary/formats.h"
#include "formats/binary/named_arrays.h"
#include "formats/binary/npy.h"
#include "formats/binary/zip.h"
#include "formats/column_file.h"

namespace hrxdb {
namespace {

constexpr std::string_view kSuffix = ".npy";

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
  ArrayFile file{input->name()};
  for (const ZipMember& member : members) {
    const NpyHeader header = NpyHeader::read(*open_zip_member(archive, member));
    file.arrays.push_back({member.name.substr(0, member.name.size() - kSuffix.size()), header.shape,
                           header.value_type(request.options.dtype),
                           NpyStringType::parse(header.descr).has_value(), header.is_pickle()});
  }
  file.open_items = [&](std::size_t array) -> NextItem {
    return [items = std::make_shared<ColumnFile>(open_zip_member(archive, members[array]),
                                                 ColumnFile::Shape::kAny)] { return items->next(); };
  };
  file.open_rows = [&](std::size_t array, SharedIds ids) {
    const ZipMember& member = members[array];
    auto content = open_zip_member(archive, member);
    ArrayLayout layout = NpyHeader::read(*content).layout(content->name(), request);
    Payload payload = Payload::rest_of(std::move(content));
    if (!member.deflated) {
      verify_stored(*archive, member);
      payload = Payload::part_of(archive, member.data.subspan(payload.header_bytes));
    }
    return read_array(std::move(payload), std::move(layout), std::move(ids));
  };
  return read_named_arrays(file, request);
}

}  // namespace

const Format kNpzFormat{"npz", ".npz", probe_npz, open_npz};

}  // namespace hrxdb
