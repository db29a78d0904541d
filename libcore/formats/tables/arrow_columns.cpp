// Describes an Arrow schema as a FieldTable, chooses the vector, id and kept columns, and checks their types.
#include <arrow/array.h>
#include <arrow/extension/fixed_shape_tensor.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <arrow/util/key_value_metadata.h>
#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "formats/binary/array_reader.h"
#include "formats/documents.h"
#include "formats/fields/field_choice.h"
#include "formats/fields/field_names.h"
#include "formats/tables/arrow_module.h"
#include "formats/text/json_tree.h"
#include "formats/text/numbers.h"

namespace hrxdb {
namespace {

using arrow::Type;

FieldKind kind_of(const arrow::DataType& column) {
  const arrow::DataType& type = storage_of(column);
  if (const auto values = element_type(type)) {
    return values->is_integer() && values->bytes > 1 ? FieldKind::kIntegers : FieldKind::kVector;
  }
  if (type.id() == Type::DICTIONARY) {
    return std::min(kind_of(*static_cast<const arrow::DictionaryType&>(type).value_type()),
                    FieldKind::kFraction);
  }
  if (type.id() == Type::MAP && value_type(*static_cast<const arrow::MapType&>(type).item_type())) {
    return FieldKind::kSparse;
  }
  if (arrow::is_integer(type.id())) return FieldKind::kWhole;
  if (arrow::is_floating(type.id())) return FieldKind::kFraction;
  if (type.id() == Type::NA) return FieldKind::kEmpty;
  return holds_text(type) || holds_bytes(type) ? FieldKind::kText : FieldKind::kOther;
}

std::int64_t integer_at(const JsonNode& object, std::string_view key) {
  std::int64_t value = 0;
  if (const JsonNode* member = object.find(key)) {
    std::from_chars(member->text.begin(), member->text.end(), value);
  }
  return value;
}

class ColumnChooser {
 public:
  ColumnChooser(const ArrowTable& file, const ReadRequest& request)
      : file_{file}, request_{request}, table_{file.name} {
    // Columns come first, so that a field's number is its column number. Members of structs follow.
    add_members(file.schema->fields(), {}, "");
    for (std::size_t i = 0; i < paths_.size(); ++i) {
      if (storage_of(*types_[i]).id() == Type::STRUCT) {
        add_members(storage_of(*types_[i]).fields(), ArrowPath{paths_[i]}, table_.name(i) + ".");
      }
    }
    add_pandas_index();
    table_.load_sample = [this](std::size_t i) { return sample(i); };
    for (std::size_t i = 0; i < paths_.size(); ++i) refine_text(i);
  }

  ColumnChoice choose() {
    TableColumns& columns = choice_.columns;
    columns.range = range_;
    if (request_.list_of) {
      set_id(choose_list_field(table_, *request_.list_of));
    } else if (request_.has_vectors) {
      choose_vector_and_id();
    }
    for (std::size_t i = 0; i < paths_.size(); ++i) {
      const ArrowField& field =
          choice_.fields.emplace_back(ArrowField{table_.name(i), paths_[i], types_[i], is_listed(i)});
      if (request_.keeps_all && field.is_listed && !field.path.empty()) columns.named.push_back(field);
    }
    return std::move(choice_);
  }

 private:
  void choose_vector_and_id() {
    TableColumns& columns = choice_.columns;
    const FieldChoice choice = choose_fields(table_, request_);
    columns.facts = choice.facts;
    if (choice.vector) set_vector(*choice.vector, columns);
    if (request_.options.documents && !choice.values.empty()) throw plain_rows_error(file_.name, request_);
    for (const std::size_t i : choice.values) {
      if (!value_type(*types_[i])) throw unsuitable(i, "a number is");
      columns.vector.push_back(paths_[i]);
    }
    if (choice.id && request_.options.ids_path.empty()) set_id(*choice.id);
    for (const auto i : choice.kept) columns.kept.push_back(i ? paths_[*i] : ArrowPath{});
  }

  // Lists every column but the vector. In the place of a struct that holds the vector come its other members.
  [[nodiscard]] bool is_listed(std::size_t i) const {
    const TableColumns& columns = choice_.columns;
    const auto holds_vector = [&](std::span<const int> path) {
      return std::ranges::any_of(columns.vector, [&](const ArrowPath& vector) {
        return std::ranges::mismatch(path, vector).in1 == path.end();
      });
    };
    const std::span path{paths_[i]};
    if (path.empty()) return !table_.name(i).empty();
    if (holds_vector(path)) return false;
    return path.size() == 1 || (columns.sparse_indices.empty() && holds_vector(path.first(path.size() - 1)));
  }

  void add_members(const arrow::FieldVector& members, const ArrowPath& parent, const std::string& prefix) {
    for (std::size_t i = 0; i < members.size(); ++i) {
      Field field{prefix + members[i]->name(), kind_of(*members[i]->type())};
      if (!parent.empty() && field.kind < FieldKind::kSparse && !names_vector(field.name)) {
        field.kind = FieldKind::kOther;
      }
      table_.fields.push_back(std::move(field));
      types_.push_back(members[i]->type());
      paths_.push_back(parent);
      paths_.back().push_back(static_cast<int>(i));
    }
  }

  // pandas says in the schema's metadata which columns are its index.
  void add_pandas_index() {
    if (!file_.schema->metadata()) return;
    JsonTree tree;
    tree.parse(tree.hold(file_.schema->metadata()->Get("pandas").ValueOr("null")));
    const JsonNode* levels = tree.problem().empty() ? tree.root().find("index_columns") : nullptr;
    if (levels == nullptr || JsonItems{*levels}.size() != 1 || levels->size == 1) return;
    const JsonNode& index = *levels->begin();
    if (const auto column = std::ranges::find(table_.fields, index.text, &Field::name); index.is_scalar()) {
      if (column != table_.fields.end()) column->is_index = true;
      return;
    }
    range_ = {integer_at(index, "start"), integer_at(index, "step")};
    const long double span = static_cast<long double>(integer_at(index, "stop")) - range_.start;
    range_.size = range_.step == 0 ? -1 : static_cast<std::int64_t>(std::ceil(span / range_.step));
    // If a data frame was split into files, each one carries the whole frame's index, which is useless.
    if (range_.size != file_.rows.value_or(range_.size)) return;
    const JsonNode* name = index.find("name");
    const bool is_named = name != nullptr && name->kind == JsonKind::kString;
    table_.fields.push_back({is_named ? std::string{name->text} : "", FieldKind::kWhole, true});
    types_.push_back(arrow::int64());
    paths_.emplace_back();
  }

  // A string column may hold printed vectors, which only its values show. A binary column counts by its name.
  void refine_text(std::size_t i) {
    Field& field = table_.fields[i];
    if (field.kind != FieldKind::kText) return;
    if (holds_bytes(storage_of(*types_[i]))) {
      if (names_vector(field.name)) field.kind = FieldKind::kVector;
      return;
    }
    const bool has_lists =
        std::ranges::any_of(types_, [](const auto& type) { return element_type(*type).has_value(); });
    if (has_lists && !mentions_vector(field.name)) return;
    const std::vector<std::string> texts = sample(i);
    if (texts.empty() && names_vector(field.name)) field.kind = FieldKind::kEmpty;
    if (!texts.empty() && is_printed_vector(texts[0])) field.kind = FieldKind::kVector;
    if (!texts.empty() && is_sparse_text(texts[0])) field.kind = FieldKind::kSparse;
  }

  [[nodiscard]] std::vector<std::string> sample(std::size_t i) const {
    if (paths_[i].empty()) return {std::to_string(range_.at(0)), std::to_string(range_.at(1))};
    std::vector<std::string> texts;
    const auto column = has_single_values(*types_[i]) ? file_.sample(paths_[i][0]) : nullptr;
    const auto array = column ? follow_path(column, paths_[i], file_.name) : nullptr;
    DatumReader reader;
    for (std::int64_t row = 0; array && row < std::min<std::int64_t>(array->length(), kSampleRows); ++row) {
      if (array->IsValid(row)) texts.emplace_back(reader.at(*array, row).text);
    }
    return texts;
  }

  void set_vector(std::size_t i, TableColumns& columns) const {
    const arrow::DataType& type = storage_of(*types_[i]);
    if (holds_bytes(type) && !request_.options.dtype) {
      throw table_.error("column " + table_.label(i) + " holds bytes, which do not give their type",
                         fmt::format("give {} f32, or whichever type they are", request_.dtype_option()));
    }
    if (!element_type(type) && !holds_text(type) && !holds_bytes(type) && type.id() != Type::NA) {
      throw unsuitable(i, "a list of numbers is");
    }
    if (const auto* tensor = dynamic_cast<const arrow::extension::FixedShapeTensorType*>(types_[i].get())) {
      std::vector<std::uint64_t> shape{
          static_cast<std::uint64_t>(std::max<std::int64_t>(file_.rows.value_or(2), 2))};
      shape.insert(shape.end(), tensor->shape().begin(), tensor->shape().end());
      // This refuses a matrix in each row, unless that is a document.
      if (ArrayLayout::from_shape({}, shape, false, file_.name, request_).vector_dims != 0) {
        if (!std::ranges::is_sorted(tensor->permutation())) throw unsuitable(i, "a row-major tensor is");
        columns.tensor_length = static_cast<std::uint32_t>(shape[1]);
      }
    }
    const bool is_nested = is_list(type) && is_list(*type.field(0)->type());
    if (request_.options.documents && !is_nested && columns.tensor_length == 0 && type.id() != Type::NA)
      throw plain_rows_error(file_.name, request_);
    columns.vector = {paths_[i]};
    const std::string& name = table_.name(i);
    const auto indices = table_.find(name.substr(0, name.rfind('.') + 1) + "indices");
    if (indices && name.ends_with(".values")) columns.sparse_indices = paths_[*indices];
  }

  void set_id(std::size_t i) {
    if (!has_single_values(*types_[i]) || types_[i]->id() == Type::BOOL) {
      throw unsuitable(i, "for ids, strings or numbers are");
    }
    choice_.id_field = i;
    choice_.columns.id = paths_[i];
    choice_.columns.is_id_range = paths_[i].empty();
  }

  [[nodiscard]] Error unsuitable(std::size_t i, const char* expected) const {
    const std::string type = types_[i]->ToString();
    return table_.error(fmt::format("column '{}' is {}, but {} expected", table_.name(i), type, expected));
  }

  const ArrowTable& file_;
  const ReadRequest& request_;
  FieldTable table_;
  std::vector<ArrowPath> paths_;  // One entry for each field of table_, as in types_.
  std::vector<std::shared_ptr<arrow::DataType>> types_;
  RangeIndex range_;
  ColumnChoice choice_;
};

}  // namespace

ColumnChoice choose_columns(const ArrowTable& table, const ReadRequest& request) {
  return ColumnChooser{table, request}.choose();
}

}  // namespace hrxdb
