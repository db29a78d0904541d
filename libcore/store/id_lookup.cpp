// The rows of an id.
#include <unordered_map>

#include "store/corpus_impl.h"

namespace hrxdb {

class IdLookup {
 public:
  explicit IdLookup(const Corpus& corpus) {
    for (std::uint64_t row = 0; row < corpus.rows(); ++row) {
      if (const auto id = corpus.id(row)) rows_[*id].push_back(row);
    }
  }
  [[nodiscard]] std::vector<std::uint64_t> rows_of(std::string_view id) const {
    const auto found = rows_.find(id);
    return found == rows_.end() ? std::vector<std::uint64_t>{} : found->second;
  }

 private:
  std::unordered_map<std::string_view, std::vector<std::uint64_t>> rows_;
};

std::vector<std::uint64_t> Corpus::rows_of(std::string_view id) const {
  return impl_->id_lookup.get([&] { return IdLookup{*this}; }).rows_of(id);
}

std::optional<std::uint64_t> Corpus::row_of(std::string_view id) const {
  const auto found = rows_of(id);
  return found.empty() ? std::nullopt : std::optional{found.front()};
}

IdMatches Corpus::match(std::span<const std::string_view> ids) const {
  IdMatches matches;
  for (std::size_t i = 0; i < ids.size(); ++i) {
    const auto found = rows_of(ids[i]);
    if (found.empty()) matches.unknown.push_back(i);
    matches.rows.insert(matches.rows.end(), found.begin(), found.end());
  }
  return matches;
}

}  // namespace hrxdb
