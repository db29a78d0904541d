// Collects the answers to queries, in order, into a Results. With a PageHandler, it passes on each page of
// results as it fills.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "hrxdb/results.h"
#include "io/spill_buffer.h"

namespace hrxdb {

class ResultsBuilder {
 public:
  // Puts all answers in one Results, with no paging.
  explicit ResultsBuilder(Results& results) : ResultsBuilder{results, SIZE_MAX, nullptr} {}
  // A list is split only if it has more than `page_hits` hits.
  ResultsBuilder(Results& page, std::size_t page_hits, const PageHandler* handler);

  [[nodiscard]] std::size_t page_hits() const { return page_hits_; }

  // Room on one page for up to page_hits() hits, which an engine may write in place.
  std::span<Hit> make_room(std::size_t hits);

  // Each of these adds the next query's answer.
  void add_in_place(std::span<const Hit> hits);  // `hits` must lie within the last make_room().
  void add(std::span<const Hit> hits, std::vector<Hit> scored);
  void add(const SpillBuffer& hits, std::vector<Hit> scored);  // Call hits.finish() first.
  void add_error(std::string error);

  // Hands on the last page.
  void finish() { turn_page(); }

 private:
  // Adds a list that may span pages. Calls copy(index of the first hit, destination) for each piece.
  template <typename Copy>
  void add_pieces(std::size_t count, std::vector<Hit> scored, const Copy& copy);
  void start_page();
  void turn_page();

  Results& page_;
  std::size_t page_hits_;
  const PageHandler* handler_;
  std::size_t used_hits_ = 0;  // page_.hits_ is never shrunk, because growing it again would zero it.
  std::size_t answered_ = 0;
  std::size_t given_hits_ = 0;  // How many hits of the current query have been added.
};

}  // namespace hrxdb
