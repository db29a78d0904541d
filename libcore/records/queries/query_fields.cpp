// Collects a query's fields from a JSON record, a row of a table, or a row of a corpus.
#include "records/queries/query_fields.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>

#include "base/edit_distance.h"
#include "base/errors.h"
#include "base/printing.h"
#include "formats/type_inference.h"

namespace hrxdb {

QueryFields::QueryFields(const std::vector<std::string>& show)
    : show_{show}, names_{show}, shows_all_{std::erase(names_, "*") > 0} {}

void QueryFields::begin_file(const std::string& path, ReadRequest& request) {
  rows_.reset();
  keys_ = partition_keys(path);
  first_kept_ = request.keep.size();
  request.keeps_all = shows_all_;
  // Only the first file must have them, so that the error comes before any output.
  for (const std::string& name : names_)
    request.keep.push_back({name, !unseen_ && find_key(keys_, name) == nullptr, false});
}

void QueryFields::begin_rows(const Corpus& corpus) {
  if (is_wanted()) rows_.emplace(show_, OutputContext{.corpus = corpus});
}

std::string QueryFields::of_record(const JsonPlace& place) {
  if (!is_wanted()) return {};
  std::deque<std::string> rooms;
  Fields fields;
  for (const std::string& name : names_)
    fields.emplace_back(name, datum_of(place.field(name), rooms.emplace_back()));
  if (shows_all_ || !unseen_) {
    place.for_each_column([&](std::string_view name, const JsonNode& value) {
      if (!unseen_) first_keys_.emplace_back(name);
      if (shows_all_) fields.emplace_back(name, datum_of(&value, rooms.emplace_back()));
    });
  }
  return print(std::move(fields));
}

std::vector<std::string> QueryFields::of_chunk(const RowChunk& chunk) {
  std::vector<std::string> printed(chunk.values.rows);
  if (!is_wanted()) return printed;
  if (rows_) {
    for (std::size_t row = 0; row < printed.size(); ++row) printed[row] = of_row(chunk.first_row + row);
    return printed;
  }
  std::vector<Fields> rows(printed.size());
  for (std::size_t row = 0, kept = 0; row < rows.size(); ++row) {
    kept += first_kept_;
    for (const std::string& name : names_)
      rows[row].emplace_back(name, chunk.kept != nullptr ? (*chunk.kept)[kept++] : Datum{});
  }
  for (std::size_t i = 0; chunk.named != nullptr && i < chunk.named->rows.size(); ++i) {
    rows[chunk.named->rows[i]].emplace_back(chunk.named->names[i], chunk.named->values[i]);
  }

  std::map<std::string, TypeInference> inferences;
  for (const Fields& fields : rows) {
    for (const auto& [name, datum] : fields) {
      if (datum.kind >= DatumKind::kText && !text_types_.contains(name)) inferences[name].add(datum);
    }
  }
  for (const auto& [name, inference] : inferences) text_types_[name] = inference.type();
  for (std::size_t row = 0; row < rows.size(); ++row) printed[row] = print(std::move(rows[row]));
  return printed;
}

std::string QueryFields::of_row(std::uint64_t row) {
  std::string json;
  if (!rows_) return json;
  rows_->fetch({row});
  rows_->print_fields(json, row, {.fields = ""});
  return json;
}

std::string QueryFields::print(Fields fields) {
  for (const PartitionKey& key : keys_) {
    const auto field = std::ranges::find(fields, key.name, &Fields::value_type::first);
    if (field == fields.end() && shows_all_)
      fields.emplace_back(key.name, key.datum());
    else if (field != fields.end() && field->second.kind == DatumKind::kAbsent)
      field->second = key.datum();
  }
  if (!unseen_) unseen_ = names_;
  std::string json;
  for (auto field = fields.begin(); field != fields.end(); ++field) {
    const auto& [name, datum] = *field;
    if (std::ranges::find(fields.begin(), field, name, &Fields::value_type::first) != field) continue;
    if (datum.kind != DatumKind::kAbsent) std::erase(*unseen_, name);
    append_json_string(json += json.empty() ? '{' : ',', name);
    if (datum.kind < DatumKind::kText) {
      append_json(json += ':', datum);
      continue;
    }
    // Under a number's type, any other text stays as it is.
    const auto type = text_types_.find(name);
    append_json_value(json += ':',
                      value_as(type != text_types_.end() ? type->second : ColumnType::kInteger, datum));
  }
  return json.empty() ? json : json + '}';
}

void QueryFields::expect_all_seen(const std::string& name) const {
  if (!unseen_ || unseen_->empty()) return;
  const std::string& column = unseen_->front();
  throw usage_error(fmt::format("{}: `query_show` names {}, but the first queries have no such field", name,
                                excerpt(column)),
                    did_you_mean(column, first_keys_));
}

}  // namespace hrxdb
