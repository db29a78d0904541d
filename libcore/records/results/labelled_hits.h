// Hits read from a file of results, with the ids and columns that would otherwise come from a corpus.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "base/id_list.h"
#include "formats/text/json_tree.h"
#include "hrxdb/types.h"

namespace hrxdb {

// `ids`, `groups` and `fields` are indexed like `hits`.
struct LabelledHits {
  std::vector<Hit> hits;  // A score is NaN where the file has none.
  IdList ids;
  IdList groups;  // As JSON.
  IdList fields;  // As JSON.

  // A hit's group as plain text. It is empty for a null.
  [[nodiscard]] std::string group_name(std::size_t index) const {
    const std::string_view json = groups[index];
    const JsonNode* list = json.starts_with('"') ? parse_briefly("[" + std::string{json} + "]") : nullptr;
    return std::string{list != nullptr ? (*list->begin()).text : json == "null" ? "" : json};
  }

  void append(const LabelledHits& from, std::size_t index) {
    ids.set(hits.size(), from.ids[index]);
    groups.set(hits.size(), from.groups[index]);
    fields.set(hits.size(), from.fields[index]);
    hits.push_back(from.hits[index]);
  }

  void clear() {
    hits.clear();
    for (IdList* list : {&ids, &groups, &fields}) list->clear();
  }
};

}  // namespace hrxdb
