// From Arrow's record batches, whichever file they came out of, to rows.
#pragma once

#include <arrow/record_batch.h>

#include <functional>
#include <memory>
#include <string>

#include "base/mapped_file.h"
#include "formats/reader.h"
#include "formats/tables/arrow_columns.h"

namespace hrxdb {

// Returns null at the end.
using NextBatch = std::function<std::shared_ptr<arrow::RecordBatch>()>;

// `file` is what the batches may point into, or null.
std::unique_ptr<Reader> read_batches(NextBatch next, TableColumns columns, const ReadRequest& request,
                                     std::string name, std::shared_ptr<const MappedFile> file);

}  // namespace hrxdb
