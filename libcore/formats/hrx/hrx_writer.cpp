#include "formats/hrx/hrx_writer.h"

namespace hrxdb::hrx {

Writer::Writer(const std::string& path) : ContainerWriter{path, kCorpusFile} {
  begin_section(kVectors, Need::kRequired);
}

void Writer::append(const RowBlock& rows, IdView ids) {
  rows.for_each_run([&](const std::byte* data, std::size_t bytes) { write(data, bytes); });
  if (id_ends_ == nullptr && !ids.bytes.empty()) {
    id_ends_ = &add_section(kIdEnds, Need::kRequired);
    id_bytes_ = &add_section(kIdBytes, Need::kRequired);
    append_ids({}, rows_);
  }
  if (id_ends_ != nullptr) append_ids(ids, rows.rows);
  rows_ += rows.rows;
}

void Writer::append_ids(IdView ids, std::uint64_t count) {
  for (std::uint64_t i = 0; i < count; ++i) {
    id_bytes_->write(ids[i]);
    const std::uint64_t end = id_bytes_->size();
    id_ends_->write(&end, sizeof end);
  }
}

}  // namespace hrxdb::hrx
