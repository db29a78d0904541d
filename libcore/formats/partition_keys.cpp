// Splits a path into its keys, and undoes the escapes that Hive, Spark, Arrow and DuckDB write.
#include "formats/partition_keys.h"

#include <algorithm>
#include <charconv>

#include "base/text.h"

namespace hrxdb {
namespace {

// "a%2Fb" stands for "a/b".
std::string unescape(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    unsigned char code = 0;
    const bool is_escape = text.size() >= 3 && text[0] == '%' &&
                           std::from_chars(&text[1], text.data() + 3, code, 16).ptr == text.data() + 3;
    plain += is_escape ? static_cast<char>(code) : text[0];
    text.remove_prefix(is_escape ? 3 : 1);
  }
  return plain;
}

}  // namespace

std::vector<PartitionKey> partition_keys(std::string_view path) {
  std::vector<std::string_view> folders = split(path, '/');
  folders.pop_back();
  std::vector<PartitionKey> keys;
  for (const std::string_view folder : folders) {
    const std::size_t equals = folder.find('=');
    if (equals == 0 || equals == std::string_view::npos) continue;
    const std::string_view value = folder.substr(equals + 1);
    PartitionKey key{unescape(folder.substr(0, equals))};
    if (value != "__HIVE_DEFAULT_PARTITION__" && value != "NULL") key.text = unescape(value);
    std::erase_if(keys, [&](const PartitionKey& outer) { return outer.name == key.name; });
    keys.push_back(std::move(key));
  }
  return keys;
}

const PartitionKey* find_key(const std::vector<PartitionKey>& keys, std::string_view name) {
  const auto found = std::ranges::find(keys, name, &PartitionKey::name);
  return found == keys.end() ? nullptr : &*found;
}

}  // namespace hrxdb
