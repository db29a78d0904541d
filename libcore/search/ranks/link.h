// The line to one other rank. Both ends run the same program, so values travel as their bytes.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <type_traits>

#include "backend/ranks.h"

namespace hrxdb::ranks {

// What a rank asks of one below it in the tree. Each request starts with one of these.
enum class Call : std::uint8_t { kLoad, kSearch, kScoreAll, kCensus, kReport, kEnd };

class Link {
 public:
  Link(backend::Ranks& ranks, unsigned peer) : ranks_{&ranks}, peer_{peer} {}

  // The other end knows how many there are.
  template <typename Value>
  void send_values(std::span<Value> values) const {
    static_assert(std::is_trivially_copyable_v<Value>);
    ranks_->send(peer_, std::as_bytes(values));
  }
  template <typename Value>
  void receive_values(std::span<Value> values) const {
    ranks_->receive(peer_, std::as_writable_bytes(values));
  }

  template <typename Value>
  void send(const Value& value) const {
    send_values(std::span{&value, 1});
  }
  template <typename Value>
  [[nodiscard]] Value receive() const {
    Value value{};
    receive_values(std::span{&value, 1});
    return value;
  }

  // A string or a vector, with its length.
  template <typename List>
  void send_list(const List& list) const {
    send(list.size());
    send_values(std::span{list});
  }
  template <typename List = std::string>
  [[nodiscard]] List receive_list() const {
    List list(receive<std::size_t>(), typename List::value_type{});
    receive_values(std::span{list});
    return list;
  }

 private:
  backend::Ranks* ranks_;
  unsigned peer_;
};

}  // namespace hrxdb::ranks
