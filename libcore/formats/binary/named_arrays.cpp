#include "formats/binary/named_arrays.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "base/bytes.h"
#include "base/errors.h"
#include "base/printing.h"
#include "formats/fields/field_choice.h"
#include "formats/fields/field_names.h"

namespace hrxdb {
namespace {

using Kind = Field::Kind;

std::uint64_t item_count(const NamedArray& array) {
  return std::accumulate(array.shape.begin(), array.shape.end(), std::uint64_t{1}, saturating_multiply);
}

bool has_row_items(const NamedArray& array, std::uint64_t rows) {
  return (array.is_text || array.type) && !array.shape.empty() && array.shape[0] == rows;
}

// One field, row by row. A matrix gives each row a list, and an array with no axes gives all rows its one
// item.
class ArrayField {
 public:
  ArrayField(const NamedArray& array, NextItem next)
      : next_{std::move(next)}, is_shared_{array.shape.empty()} {
    if (array.shape.size() > 1 && item_count(array) != array.shape[0])
      width_ = item_count(array) / array.shape[0];
  }

  Datum next() {
    if (!width_) return is_shared_ && datum_ ? *datum_ : datum_.emplace(next_());
    list_.clear();
    for (std::uint64_t i = 0; i < *width_; ++i) {
      // A matrix fills short lists up, as hrxdb's own do.
      if (const Datum item = next_(); item.text != "-1" && !item.text.empty()) list_.add(item);
    }
    return list_.datum();
  }

 private:
  NextItem next_;
  bool is_shared_;
  std::optional<std::uint64_t> width_;
  std::optional<Datum> datum_;
  ListDatum list_;
};

class RowsWithFields final : public Reader {
 public:
  RowsWithFields(std::unique_ptr<Reader> rows, std::vector<std::optional<ArrayField>> fields)
      : rows_{std::move(rows)}, fields_{std::move(fields)} {}

  std::optional<Chunk> next() override {
    std::optional<Chunk> chunk = rows_->next();
    if (!chunk) return chunk;
    kept_.clear();
    for (std::uint64_t i = 0; i < chunk->values.rows; ++i) {
      for (std::optional<ArrayField>& field : fields_) kept_.push_back(field ? field->next() : Datum{});
    }
    chunk->kept = &kept_;
    return chunk;
  }

 private:
  std::unique_ptr<Reader> rows_;
  std::vector<std::optional<ArrayField>> fields_;
  DatumList kept_;
};

class ArrayChooser {
 public:
  ArrayChooser(const ArrayFile& file, const ReadRequest& request)
      : file_{file}, request_{request}, table_{file.name} {
    for (const NamedArray& array : file.arrays) table_.fields.push_back({array.name, kind_of(array)});
    table_.sample = [&file](std::size_t i) {
      const NamedArray& array = file.arrays[i];
      std::vector<std::string> sample(array.is_text || array.type ? std::min(kSampleRows, item_count(array))
                                                                  : 0);
      const NextItem next = sample.empty() ? nullptr : file.open_items(i);
      for (std::string& text : sample) text = next().text;
      return sample;
    };
  }

  std::unique_ptr<Reader> open() {
    const std::size_t vectors = choose_vectors();
    const NamedArray& array = file_.arrays[vectors];
    rows_ = ArrayLayout::from_shape({}, array.shape, false, file_.name, request_).rows.value_or(0);
    std::vector<std::optional<ArrayField>> fields;
    for (const auto kept : choose_kept(table_, request_)) {
      fields.push_back(kept ? std::optional{open_field(*kept)} : std::nullopt);
    }
    const std::optional<std::size_t> ids = choose_ids(vectors);
    std::unique_ptr<Reader> reader = file_.open_rows(vectors, ids ? read_ids(*ids) : SharedIds{});
    if (std::ranges::any_of(fields, &std::optional<ArrayField>::has_value)) {
      reader = std::make_unique<RowsWithFields>(std::move(reader), std::move(fields));
    }
    reader->facts.id_field = id_field_name(table_, ids);
    return reader;
  }

 private:
  [[nodiscard]] Kind kind_of(const NamedArray& array) const {
    // SciPy and AnnData save a sparse matrix as three arrays, of which `data` has the values.
    if (array.name.ends_with("data") && has_array(array.name.substr(0, array.name.size() - 4) + "indptr"))
      return Kind::kSparse;
    const bool is_one_row = file_.arrays.size() == 1 || names_vector(array.name);
    if (!array.type || (array.shape.size() < 2 && !is_one_row)) return Kind::kOther;
    return array.type->is_integer() && array.type->bytes > 1 ? Kind::kIntegers : Kind::kVector;
  }

  [[nodiscard]] bool has_array(const std::string& name) const {
    return std::ranges::count(file_.arrays, name, &NamedArray::name) != 0;
  }

  [[nodiscard]] std::size_t choose_vectors() const {
    ReadRequest request = request_;
    if (request.options.vector_field.empty() && has_array("train") && has_array("test")) {
      request.options.vector_field = request.role == Role::kCorpus ? "train" : "test";
    }
    const std::optional<std::size_t> vectors = choose_vector(table_, request);
    if (!vectors) throw no_vector_error(table_, request);
    return *vectors;
  }

  std::optional<std::size_t> choose_ids(std::size_t vectors) {
    FieldTable table = table_;
    for (std::size_t i = 0; i < table.fields.size(); ++i) {
      const NamedArray& array = file_.arrays[i];
      const bool fits = item_count(array) == rows_ && (has_row_items(array, rows_) || array.is_pickle);
      // Ids of another length are an error, unless they belong to another matrix.
      const bool is_astray =
          array.shape.size() == 1 && names_id(array.name) && !has_matrix_of(array.shape[0]);
      table.fields[i].kind = !fits && !is_astray     ? Kind::kVector
                             : array.is_text && fits ? Kind::kText
                                                     : Kind::kOther;
    }
    const auto ids = request_.options.ids_path.empty() ? choose_id(table, request_, vectors) : std::nullopt;
    if (!ids) return ids;
    const NamedArray& array = file_.arrays[*ids];
    const std::string hint = fmt::format("to do without them, give {} {}", request_.id_option(), kNoIdField);
    if (array.is_pickle) {
      throw data_error(fmt::format("{}: the ids in '{}' are pickled, and a pickle is never loaded",
                                   file_.name, array.name),
                       "save them with dtype=str; " + hint);
    }
    if (item_count(array) != rows_ || !has_row_items(array, rows_)) {
      throw data_error(fmt::format("{}: the ids in '{}' are not a list of {} strings or integers", file_.name,
                                   array.name, rows_),
                       hint);
    }
    return ids;
  }

  [[nodiscard]] bool has_matrix_of(std::uint64_t rows) const {
    return !table_
                .where([&](std::size_t i) {
                  return table_.fields[i].kind == Kind::kVector && has_row_items(file_.arrays[i], rows);
                })
                .empty();
  }

  [[nodiscard]] SharedIds read_ids(std::size_t array) const {
    const NextItem next = file_.open_items(array);
    IdList ids;
    for (std::uint64_t row = 0; row < rows_; ++row) ids.push_back(id_text(next(), file_.name));
    next();  // Reaches any checksum.
    return SharedIds::of(std::move(ids));
  }

  [[nodiscard]] ArrayField open_field(std::size_t i) const {
    const NamedArray& array = file_.arrays[i];
    const bool is_rule_for_all = request_.has_rules && array.shape.empty() && (array.type || array.is_text);
    if (!is_rule_for_all &&
        (!has_row_items(array, rows_) || (!request_.has_rules && item_count(array) != rows_))) {
      throw data_error(
          fmt::format("{}: array '{}' does not have one number or string for each of the {} rows", file_.name,
                      array.name, rows_),
          array.is_pickle ? "convert it with astype(str)" : "");
    }
    return {array, file_.open_items(i)};
  }

  const ArrayFile& file_;
  const ReadRequest& request_;
  FieldTable table_;
  std::uint64_t rows_ = 0;
};

}  // namespace

std::unique_ptr<Reader> read_named_arrays(const ArrayFile& file, const ReadRequest& request) {
  return ArrayChooser{file, request}.open();
}

NextItem numbers_in(std::span<const std::byte> bytes, ValueType type, std::shared_ptr<const void> owner) {
  return [bytes, type, owner = std::move(owner), text = std::string{}]() mutable -> Datum {
    if (bytes.size() < type.bytes) return {};
    text = type.print(bytes.data());
    bytes = bytes.subspan(type.bytes);
    return {Datum::Kind::kNumber, text};
  };
}

}  // namespace hrxdb
