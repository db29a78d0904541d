// The hdf5 module, which reads HDF5 files with libhdf5. A data set that is stored contiguously is searched in
// place. A chunked or compressed one is read through the library, some rows at a time.
#include <fmt/core.h>
#include <hdf5.h>
#include <hdf5_hl.h>

#include <algorithm>
#include <array>
#include <bit>
#include <utility>
#include <vector>

#include "base/bytes.h"
#include "base/errors.h"
#include "base/module.h"
#include "base/printing.h"
#include "base/text.h"
#include "formats/binary/array_reader.h"
#include "formats/binary/named_arrays.h"
#include "formats/tables/modules.h"

namespace hrxdb {
namespace {

constexpr std::size_t kMaxSlabBytes = std::size_t{64} << 20;
constexpr std::size_t kMaxIdBytes = std::size_t{1} << 20;

// Owns the id of any HDF5 object, such as a file, a data set or a type.
class Hdf5Handle {
 public:
  explicit Hdf5Handle(hid_t id) : id_{id} {}
  Hdf5Handle(const Hdf5Handle&) = delete;
  Hdf5Handle& operator=(const Hdf5Handle&) = delete;
  ~Hdf5Handle() {
    if (id_ >= 0) H5Idec_ref(id_);
  }

  operator hid_t() const { return id_; }

 private:
  hid_t id_;
};

class Hdf5File {
 public:
  explicit Hdf5File(std::shared_ptr<const MappedFile> mapping)
      : mapping_{std::move(mapping)}, handle_{open()} {}

  operator hid_t() const { return handle_; }
  [[nodiscard]] const std::shared_ptr<const MappedFile>& mapping() const { return mapping_; }

  // Returns the result of an HDF5 call. If the call failed, throws with the innermost message of
  // the error stack.
  template <typename Result>
  Result check(Result result) const {
    if (result >= 0) return result;
    std::string cause = "the file is damaged or cut short";
    const auto keep_first = [](unsigned depth, const H5E_error2_t* error, void* text) -> herr_t {
      if (depth == 0 && error->desc != nullptr) *static_cast<std::string*>(text) = error->desc;
      return 0;
    };
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_first, &cause);
    throw file_error(mapping_->path(), "cannot read it as HDF5: {}", cause);
  }

 private:
  // Opening the mapping instead of the path also works for pipes, and takes no file lock.
  [[nodiscard]] hid_t open() const {
    H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);  // Stops the library from printing errors.
    const auto bytes = mapping_->bytes();
    return check(H5LTopen_file_image(const_cast<std::byte*>(bytes.data()), bytes.size(),
                                     H5LT_FILE_IMAGE_DONT_COPY | H5LT_FILE_IMAGE_DONT_RELEASE));
  }

  std::shared_ptr<const MappedFile> mapping_;
  Hdf5Handle handle_;
};

// HDF5 can describe any number format; only the usual ones are taken.
std::optional<ValueType> value_type(hid_t type) {
  const std::size_t bytes = H5Tget_size(type);
  const H5T_class_t family = H5Tget_class(type);
  if ((family != H5T_INTEGER && family != H5T_FLOAT) || bytes > 8 || !std::has_single_bit(bytes) ||
      H5Tget_precision(type) != 8 * bytes) {
    return std::nullopt;
  }
  const bool big_endian = H5Tget_order(type) == H5T_ORDER_BE;
  if (family == H5T_INTEGER) {
    return ValueType{H5Tget_sign(type) == H5T_SGN_NONE ? NumberKind::kUnsigned : NumberKind::kSigned, bytes,
                     big_endian};
  }
  const std::size_t bias = H5Tget_ebias(type);
  if (bytes == 2 && bias == 127) return ValueType{NumberKind::kBFloat, bytes, big_endian};
  const bool is_ieee =
      (bytes == 2 && bias == 15) || (bytes == 4 && bias == 127) || (bytes == 8 && bias == 1023);
  return is_ieee ? std::optional{ValueType{NumberKind::kFloat, bytes, big_endian}} : std::nullopt;
}

std::vector<hsize_t> shape_of(hid_t data_set) {
  const Hdf5Handle space{H5Dget_space(data_set)};
  std::vector<hsize_t> shape(std::max(H5Sget_simple_extent_ndims(space), 0));
  H5Sget_simple_extent_dims(space, shape.data(), nullptr);
  return shape;
}

// Lists the data sets of all groups, sorted by name. Links to other files are not followed.
std::vector<NamedArray> list_data_sets(const Hdf5File& file) {
  std::vector<std::string> names;
  const auto collect = [](hid_t /*group*/, const char* name, const H5L_info_t* link, void* list) -> herr_t {
    if (link->type == H5L_TYPE_HARD) static_cast<std::vector<std::string>*>(list)->emplace_back(name);
    return 0;
  };
  file.check(H5Lvisit(file, H5_INDEX_NAME, H5_ITER_INC, collect, &names));

  std::vector<NamedArray> arrays;
  for (const std::string& name : names) {
    const Hdf5Handle object{file.check(H5Oopen(file, name.c_str(), H5P_DEFAULT))};
    if (H5Iget_type(object) != H5I_DATASET) continue;
    const Hdf5Handle type{file.check(H5Dget_type(object))};
    const std::vector<hsize_t> shape = shape_of(object);
    const bool is_text = H5Tget_class(type) == H5T_STRING && H5Tget_size(type) <= kMaxIdBytes;
    arrays.push_back({name, {shape.begin(), shape.end()}, value_type(type), is_text});
  }
  return arrays;
}

// Returns a copy of a string item. A variable-length string was allocated by the library, and is freed here.
std::string take_string(hid_t type, const std::byte* item) {
  if (H5Tis_variable_str(type) <= 0) {
    const std::string_view padded = as_chars({item, H5Tget_size(type)});
    return std::string{padded.substr(0, padded.find('\0'))};
  }
  char* text = load<char*>(item);
  std::string copy = text == nullptr ? "" : text;
  H5free_memory(text);
  return copy;
}

// The library silently returns zeros for values that are not in the file. Returns why the data set cannot be
// read completely, or "" if it can.
std::string storage_problem(const Hdf5File& file, hid_t data_set, const std::vector<hsize_t>& shape) {
  if (std::ranges::count(shape, 0) != 0) return {};
  const Hdf5Handle properties{file.check(H5Dget_create_plist(data_set))};
  const H5D_layout_t layout = H5Pget_layout(properties);
  if (layout == H5D_VIRTUAL || H5Pget_external_count(properties) > 0) {
    return "is virtual or external: its values lie in other files, which can be named instead";
  }
  for (int i = 0; i < H5Pget_nfilters(properties); ++i) {
    std::array<char, 64> name{};
    const H5Z_filter_t filter =
        H5Pget_filter2(properties, i, nullptr, nullptr, nullptr, name.size(), name.data(), nullptr);
    if (H5Zfilter_avail(filter) <= 0) {
      return fmt::format("is compressed with the filter {}, which libhdf5 lacks; gzip is read",
                         excerpt(name.data()));
    }
  }
  constexpr const char* kUnwritten = "has rows that were never written";
  if (layout != H5D_CHUNKED) return H5Dget_storage_size(data_set) == 0 ? kUnwritten : "";

  std::vector<hsize_t> chunk(shape.size(), 1);
  file.check(H5Pget_chunk(properties, static_cast<int>(chunk.size()), chunk.data()));
  std::uint64_t needed = 1;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    needed = saturating_multiply(needed, (shape[axis] - 1) / std::max<hsize_t>(chunk[axis], 1) + 1);
  }
  hsize_t stored = 0;
  file.check(H5Dget_num_chunks(data_set, Hdf5Handle{H5Dget_space(data_set)}, &stored));
  return stored < needed ? kUnwritten : "";
}

// Reads a data set from start to end, one slab (a run of whole rows) at a time, without
// converting its values.
class SlabReader {
 public:
  SlabReader(std::shared_ptr<const Hdf5File> file, const std::string& name)
      : file_{std::move(file)},
        data_set_{file_->check(H5Dopen2(*file_, name.c_str(), H5P_DEFAULT))},
        type_{file_->check(H5Dget_type(data_set_))},
        shape_{shape_of(data_set_)} {
    if (const std::string problem = storage_problem(*file_, data_set_, shape_); !problem.empty()) {
      throw file_error(file_->mapping()->path(), "data set '{}' {}", name, problem);
    }
  }

  [[nodiscard]] hid_t type() const { return type_; }

  // Returns the values if they are stored contiguously and uncompressed.
  [[nodiscard]] std::optional<std::span<const std::byte>> in_place() const {
    const haddr_t offset = H5Dget_offset(data_set_);
    const hsize_t bytes = H5Dget_storage_size(data_set_);
    const auto all = file_->mapping()->bytes();
    if (offset == HADDR_UNDEF || bytes == 0 || saturating_add(offset, bytes) > all.size()) {
      return std::nullopt;
    }
    return all.subspan(offset, bytes);
  }

  // Returns the next slab, which is empty at the end.
  std::span<const std::byte> next() {
    const hsize_t rows = shape_.empty() ? 1 : shape_.front();
    if (next_row_ == rows) return {};
    std::size_t row_bytes = H5Tget_size(type_);
    for (std::size_t i = 1; i < shape_.size(); ++i) row_bytes = saturating_multiply(row_bytes, shape_[i]);
    if (row_bytes == 0 || row_bytes > kMaxSlabBytes) {
      throw data_error(file_->mapping()->path() + ": a data set has rows of an impossible size");
    }
    const hsize_t count = std::min(slab_rows(row_bytes), rows - next_row_);

    const Hdf5Handle in_file{file_->check(H5Dget_space(data_set_))};
    std::vector<hsize_t> start(shape_.size());
    std::vector<hsize_t> extent = shape_;
    if (!shape_.empty()) {
      start.front() = next_row_;
      extent.front() = count;
      file_->check(
          H5Sselect_hyperslab(in_file, H5S_SELECT_SET, start.data(), nullptr, extent.data(), nullptr));
    }
    // This must have the data set's rank, or the library would copy the values one by one. Rank 0
    // is a scalar.
    const auto rank = static_cast<int>(extent.size());
    const Hdf5Handle in_memory{file_->check(H5Screate_simple(rank, extent.data(), nullptr))};
    slab_.resize(count * row_bytes);
    file_->check(H5Dread(data_set_, type_, in_memory, in_file, H5P_DEFAULT, slab_.data()));
    file_->mapping()->release_pages();
    next_row_ += count;
    return slab_;
  }

 private:
  // A multiple of the height of the file's compressed chunks, so that each is inflated once.
  [[nodiscard]] hsize_t slab_rows(std::size_t row_bytes) const {
    const Hdf5Handle properties{file_->check(H5Dget_create_plist(data_set_))};
    hsize_t height = 1;
    if (H5Pget_layout(properties) == H5D_CHUNKED) H5Pget_chunk(properties, 1, &height);
    height = std::clamp<hsize_t>(height, 1, kMaxSlabBytes / row_bytes);
    return height * std::max<hsize_t>(kChunkBytes / (height * row_bytes), 1);
  }

  std::shared_ptr<const Hdf5File> file_;
  Hdf5Handle data_set_;
  Hdf5Handle type_;
  std::vector<hsize_t> shape_;
  hsize_t next_row_ = 0;
  std::vector<std::byte> slab_;
};

NextItem items_of(const std::shared_ptr<const Hdf5File>& file, const NamedArray& array) {
  return [slabs = std::make_shared<SlabReader>(file, array.name), array, rest = std::span<const std::byte>{},
          text = std::string{}]() mutable -> Datum {
    if (rest.empty()) rest = slabs->next();
    if (rest.empty()) return {};
    const std::byte* item = std::exchange(rest, rest.subspan(H5Tget_size(slabs->type()))).data();
    text = array.type ? array.type->print(item) : take_string(slabs->type(), item);
    return {array.type ? DatumKind::kNumber : DatumKind::kString, text};
  };
}

// Returns the metric that the file states in an attribute, as those of ann-benchmarks do, or "".
std::string stated_metric(const Hdf5File& file) {
  const char* name = H5Aexists(file, "distance") > 0 ? "distance" : "metric";
  if (H5Aexists(file, name) <= 0) return {};
  const Hdf5Handle attribute{file.check(H5Aopen(file, name, H5P_DEFAULT))};
  const Hdf5Handle type{file.check(H5Aget_type(attribute))};
  const Hdf5Handle space{file.check(H5Aget_space(attribute))};
  if (H5Tget_class(type) != H5T_STRING || H5Sget_simple_extent_npoints(space) != 1 ||
      H5Tget_size(type) > kMaxIdBytes) {
    return {};
  }
  std::vector<std::byte> item(H5Tget_size(type));
  file.check(H5Aread(attribute, type, item.data()));
  const std::string word = lower_case(take_string(type, item.data()));
  if (has_word("euclidean l2", word)) return "l2";
  if (has_word("angular cosine normalized", word)) return "cosine";
  if (has_word("dot ip inner_product innerproduct inner-product mips", word)) return "ip";
  // ann-benchmarks stores one value per bit, whereas our Hamming metric expects packed bits.
  return word == "hamming" ? "hamming, of bits that may not be packed" : word;
}

Payload payload_of(const std::shared_ptr<const Hdf5File>& file, const NamedArray& array) {
  const auto slabs = std::make_shared<SlabReader>(file, array.name);
  if (const auto in_place = slabs->in_place()) return Payload::part_of(file->mapping(), *in_place);
  Input input = Input::from_pieces(file->mapping()->path(), [slabs] { return as_chars(slabs->next()); });
  return Payload::rest_of(std::make_unique<Input>(std::move(input)));
}

std::optional<ShapedArray> find_array(const std::shared_ptr<const MappedFile>& mapping,
                                      const std::string& name) {
  const auto file = std::make_shared<const Hdf5File>(mapping);
  for (const NamedArray& array : list_data_sets(*file)) {
    if (array.name != name || !array.type) continue;
    // This refuses rows that are too long for one slab.
    ArrayLayout::from_shape(*array.type, array.shape, false, mapping->path(),
                            {.max_dims = kMaxSlabBytes / sizeof(double)});
    return ShapedArray{payload_of(file, array), *array.type, array.shape};
  }
  return std::nullopt;
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): the table sets the signature.
std::unique_ptr<Reader> open_hdf5(std::unique_ptr<Input> input, const ReadRequest& request) {
  constexpr std::size_t kFirstUserBlockBytes = 512;
  if (!input->starts_with("\x89HDF") && input->peek(kFirstUserBlockBytes).size() < kFirstUserBlockBytes) {
    throw not_this_format(*input, "an HDF5 file");
  }
  const std::string& name = input->name();
  const auto file = std::make_shared<const Hdf5File>(input->map_rest());
  ArrayFile sets{name, list_data_sets(*file)};
  sets.open_items = [&](std::size_t array) { return items_of(file, sets.arrays[array]); };
  sets.open_rows = [&](std::size_t vectors, SharedIds ids, std::vector<NextItem> fields) {
    const NamedArray& array = sets.arrays[vectors];
    if (!array.type) throw file_error(name, "data set '{}' holds neither floats nor integers", array.name);
    ArrayLayout layout = ArrayLayout::from_shape(*array.type, array.shape, false, name, request);
    return read_array(payload_of(file, array), std::move(layout), std::move(ids), std::move(fields));
  };
  std::unique_ptr<Reader> reader = read_named_arrays(sets, request);
  reader->facts.metric = stated_metric(*file);
  return reader;
}

}  // namespace

HRXDB_MODULE_ENTRY OpenReader hrxdb_hdf5_reader_v1() { return open_hdf5; }
HRXDB_MODULE_ENTRY ReadArray hrxdb_hdf5_array_v1() { return find_array; }

}  // namespace hrxdb
