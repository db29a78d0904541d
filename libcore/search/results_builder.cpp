// Lays out lists of hits in pages, and splits a list that is longer than a page.
#include "search/results_builder.h"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "base/errors.h"

namespace hrxdb {

void Results::refuse(std::size_t query) const {
  throw usage_error(fmt::format("there is no query {} among the {} of these results", query, size()));
}

ResultsBuilder::ResultsBuilder(Results& page, std::size_t page_hits, const PageHandler* handler)
    : page_{page}, page_hits_{page_hits}, handler_{handler} {
  start_page();
}

void ResultsBuilder::start_page() {
  page_.lists_.clear();
  page_.first_query_ = answered_;
  page_.earlier_hits_ = given_hits_;
  page_.continued_ = false;
  used_hits_ = 0;
}

void ResultsBuilder::turn_page() {
  if (handler_ == nullptr || page_.lists_.empty()) return;
  page_.continued_ = given_hits_ > 0;
  (*handler_)(page_);
  start_page();
}

std::span<Hit> ResultsBuilder::make_room(std::size_t hits) {
  if (hits > page_hits_ - used_hits_) turn_page();
  used_hits_ += hits;
  if (page_.hits_.size() < used_hits_) page_.hits_.resize(used_hits_);
  return std::span{page_.hits_}.subspan(used_hits_ - hits, hits);
}

void ResultsBuilder::add_in_place(std::span<const Hit> hits) {
  page_.lists_.push_back({static_cast<std::size_t>(hits.data() - page_.hits_.data()), hits.size()});
  ++answered_;
}

template <typename Copy>
void ResultsBuilder::add_pieces(std::size_t count, std::vector<Hit> scored, const Copy& copy) {
  do {
    const std::span room = make_room(std::min(count - given_hits_, page_hits_));
    copy(given_hits_, room);
    page_.lists_.push_back({used_hits_ - room.size(), room.size()});
    given_hits_ += room.size();
  } while (given_hits_ < count);
  page_.lists_.back().scored = std::move(scored);
  given_hits_ = 0;
  ++answered_;
}

void ResultsBuilder::add(std::span<const Hit> hits, std::vector<Hit> scored) {
  add_pieces(hits.size(), std::move(scored), [&](std::size_t first, std::span<Hit> room) {
    std::ranges::copy(hits.subspan(first, room.size()), room.begin());
  });
}

void ResultsBuilder::add(const SpillBuffer& hits, std::vector<Hit> scored) {
  add_pieces(hits.size() / sizeof(Hit), std::move(scored), [&](std::size_t first, std::span<Hit> room) {
    hits.copy(first * sizeof(Hit), room.size_bytes(), room.data());
  });
}

void ResultsBuilder::add_error(std::string error) {
  page_.lists_.push_back({.error = std::move(error)});
  ++answered_;
}

}  // namespace hrxdb
