// Chooses the vectors, ids and kept fields among a file's named arrays, and reads them side by side.
#include "formats/binary/named_arrays.h"

#include <fmt/core.h>

#include <algorithm>

#include "formats/fields/field_choice.h"
#include "formats/fields/field_names.h"

namespace hrxdb {
namespace {

bool has_row_items(const NamedArray& array, std::uint64_t rows) {
  return (array.is_text || array.type) && !array.shape.empty() && array.shape[0] == rows;
}

// Reads an array as one value per row. A matrix gives each row a list, and a scalar is repeated for all rows.
NextItem row_values(const NamedArray& array, NextItem next) {
  if (array.shape.empty()) {
    return [next = std::move(next), only = std::optional<Datum>{}]() mutable {
      return only ? *only : only.emplace(next());
    };
  }
  if (count_values(array.shape) == array.shape[0]) return next;
  return [next = std::move(next), width = count_values(array.shape) / array.shape[0],
          list = ListDatum{}]() mutable {
    list.clear();
    for (std::uint64_t i = 0; i < width; ++i) {
      // Short lists are padded with -1, as in hrxdb's own results, or with empty strings.
      if (const Datum item = next(); item.text != "-1" && !item.text.empty()) list.add(item);
    }
    return list.datum();
  };
}

class ArrayChooser {
 public:
  ArrayChooser(const ArrayFile& file, const ReadRequest& request)
      : file_{file}, request_{request}, table_{file.name} {
    for (const NamedArray& array : file.arrays) table_.fields.push_back({array.name, kind_of(array)});
    table_.load_sample = [&file](std::size_t i) {
      const NamedArray& array = file.arrays[i];
      const std::uint64_t items = array.is_text || array.type ? count_values(array.shape) : 0;
      std::vector<std::string> sample(std::min(kSampleRows, items));
      const NextItem next = sample.empty() ? nullptr : file.open_items(i);
      for (std::string& text : sample) text = next().text;
      return sample;
    };
  }

  std::unique_ptr<Reader> open() {
    const std::size_t vectors = choose_vectors();
    const NamedArray& array = file_.arrays[vectors];
    rows_ = ArrayLayout::from_shape({}, array.shape, false, file_.name, request_).rows.value_or(0);
    std::vector<NextItem> fields;
    for (const auto kept : choose_kept(table_, request_)) {
      fields.push_back(kept ? open_field(*kept) : nullptr);
    }
    const std::optional<std::size_t> ids = choose_ids(vectors);
    if (std::ranges::all_of(fields, std::logical_not{})) fields.clear();
    auto reader = file_.open_rows(vectors, ids ? read_ids(*ids) : SharedIds{}, std::move(fields));
    reader->facts.id_field = id_field_name(table_, ids);
    return reader;
  }

 private:
  [[nodiscard]] FieldKind kind_of(const NamedArray& array) const {
    // SciPy and AnnData save a sparse matrix as three arrays, of which `data` has the values.
    if (array.name.ends_with("data") && has_array(array.name.substr(0, array.name.size() - 4) + "indptr")) {
      return FieldKind::kSparse;
    }
    const bool is_one_row = file_.arrays.size() == 1 || names_vector(array.name);
    if (!array.type || (array.shape.size() < 2 && !is_one_row)) return FieldKind::kOther;
    return array.type->is_integer() && array.type->bytes > 1 ? FieldKind::kIntegers : FieldKind::kVector;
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
      const bool fits =
          count_values(array.shape) == rows_ && (has_row_items(array, rows_) || array.is_pickle);
      // An id array of the wrong length stays a candidate, so that it is reported, unless it fits another
      // matrix. Calling any other array a vector rules it out.
      const bool is_misfit =
          array.shape.size() == 1 && names_id(array.name) && !has_matrix_of(array.shape[0]);
      table.fields[i].kind = array.is_text && fits ? FieldKind::kText : FieldKind::kOther;
      if (!fits && !is_misfit) table.fields[i].kind = FieldKind::kVector;
    }
    const auto ids = request_.options.ids_path.empty() ? choose_id(table, request_, vectors) : std::nullopt;
    if (!ids) return ids;
    const NamedArray& array = file_.arrays[*ids];
    const std::string hint = fmt::format("to do without them, give {} {}", request_.id_option(), kNoIdField);
    if (array.is_pickle) {
      throw table_.error(fmt::format("the ids in '{}' are pickled, and a pickle is never loaded", array.name),
                         "save them with dtype=str; " + hint);
    }
    if (count_values(array.shape) != rows_ || !has_row_items(array, rows_)) {
      throw table_.error(
          fmt::format("the ids in '{}' are not a list of {} strings or integers", array.name, rows_), hint);
    }
    return ids;
  }

  [[nodiscard]] bool has_matrix_of(std::uint64_t rows) const {
    return std::ranges::any_of(file_.arrays, [&](const NamedArray& array) {
      return has_row_items(array, rows) && kind_of(array) == FieldKind::kVector;
    });
  }

  [[nodiscard]] SharedIds read_ids(std::size_t array) const {
    const NextItem next = file_.open_items(array);
    IdList ids;
    for (std::uint64_t row = 0; row < rows_; ++row) ids.push_back(id_text(next(), file_.name));
    next();  // Reading past the end verifies the checksum of a ZIP member.
    return SharedIds::of(std::move(ids));
  }

  [[nodiscard]] NextItem open_field(std::size_t i) const {
    const NamedArray& array = file_.arrays[i];
    const bool is_rule_for_all = request_.has_rules && array.shape.empty() && (array.type || array.is_text);
    if (!is_rule_for_all &&
        (!has_row_items(array, rows_) || (!request_.has_rules && count_values(array.shape) != rows_))) {
      throw table_.error(fmt::format("array '{}' does not have one number or string for each of the {} rows",
                                     array.name, rows_),
                         array.is_pickle ? "convert it with astype(str)" : "");
    }
    return row_values(array, file_.open_items(i));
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

}  // namespace hrxdb
