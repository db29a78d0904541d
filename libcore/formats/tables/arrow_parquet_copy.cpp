// Passes each physical column from Parquet's reader to its writer, and drops the levels of the other rows.
#include "formats/tables/arrow_parquet_copy.h"

#include <parquet/column_reader.h>
#include <parquet/column_writer.h>

#include <algorithm>
#include <memory>
#include <vector>

namespace hrxdb {
namespace {

constexpr std::int64_t kStepLevels = 8192;

// A level stands for a value, or for a null or an empty list. A repetition level of 0 starts a row.
template <typename Physical>
void copy_column(parquet::ColumnReader& from, const std::vector<bool>& kept, parquet::ColumnWriter& to) {
  auto& reader = static_cast<parquet::TypedColumnReader<Physical>&>(from);
  std::vector<std::int16_t> defined(kStepLevels);
  std::vector<std::int16_t> repeated(kStepLevels);
  const auto values = std::make_unique<typename Physical::c_type[]>(kStepLevels);
  const std::int16_t present = from.descr()->max_definition_level();
  std::size_t rows = 0;
  bool keeps = false;
  while (reader.HasNext()) {
    std::int64_t count = 0;
    const std::int64_t levels =
        reader.ReadBatch(kStepLevels, defined.data(), repeated.data(), values.get(), &count);
    if (levels == 0) break;
    std::int64_t kept_levels = 0;
    std::int64_t kept_values = 0;
    for (std::int64_t level = 0, value = 0; level < levels; ++level) {
      if (repeated[level] == 0) {
        keeps = rows < kept.size() && kept[rows];
        ++rows;
      }
      const bool has_value = defined[level] == present;
      if (keeps) {
        defined[kept_levels] = defined[level];
        repeated[kept_levels++] = repeated[level];
        if (has_value) values[kept_values++] = values[value];
      }
      value += has_value ? 1 : 0;
    }
    if (kept_levels == 0) continue;
    static_cast<parquet::TypedColumnWriter<Physical>&>(to).WriteBatch(kept_levels, defined.data(),
                                                                      repeated.data(), values.get());
  }
  if (rows != kept.size())
    throw parquet::ParquetException("column ", from.descr()->name(), " has ", rows,
                                    " rows, but its group has ", kept.size());
}

auto copier_for(parquet::Type::type type) -> decltype(&copy_column<parquet::Int32Type>) {
  switch (type) {
    case parquet::Type::BOOLEAN: return copy_column<parquet::BooleanType>;
    case parquet::Type::INT32: return copy_column<parquet::Int32Type>;
    case parquet::Type::INT64: return copy_column<parquet::Int64Type>;
    case parquet::Type::INT96: return copy_column<parquet::Int96Type>;
    case parquet::Type::FLOAT: return copy_column<parquet::FloatType>;
    case parquet::Type::DOUBLE: return copy_column<parquet::DoubleType>;
    case parquet::Type::BYTE_ARRAY: return copy_column<parquet::ByteArrayType>;
    default: return copy_column<parquet::FLBAType>;
  }
}

}  // namespace

void copy_parquet_rows(parquet::ParquetFileReader& from,
                       const std::function<bool(std::uint64_t row)>& is_kept,
                       parquet::ParquetFileWriter& to) {
  std::uint64_t row = 0;
  for (int number = 0; number < from.metadata()->num_row_groups(); ++number) {
    const std::shared_ptr group = from.RowGroup(number);
    std::vector<bool> kept(std::max<std::int64_t>(group->metadata()->num_rows(), 0));
    std::generate(kept.begin(), kept.end(), [&] { return is_kept(row++); });
    if (std::ranges::count(kept, true) == 0) continue;
    parquet::RowGroupWriter* copy = to.AppendRowGroup();
    for (int leaf = 0; leaf < from.metadata()->num_columns(); ++leaf) {
      const std::shared_ptr column = group->Column(leaf);
      copier_for(column->type())(*column, kept, *copy->NextColumn());
    }
  }
}

}  // namespace hrxdb
