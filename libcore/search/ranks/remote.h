// The connection to one other MPI rank, and an Engine that runs on that rank. Both ends run the same program,
// so values are sent as raw bytes.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <type_traits>

#include "backend/engine.h"
#include "backend/ranks.h"

namespace hrxdb::ranks {

// The requests that a rank sends to its children in the tree. Each message starts with one of these.
enum class Call : std::uint8_t { kLoad, kJoin, kSearch, kScoreAll, kRowStats, kReport, kEnd };

class Link {
 public:
  Link(backend::Ranks& ranks, unsigned peer) : ranks_{&ranks}, peer_{peer} {}

  // Sends no length, so the receiver must know it.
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

  // Sends a string or a vector, preceded by its length.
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

// An engine that forwards searches to the other rank, which has loaded `source`. Calls that read scattered
// rows are served locally.
std::unique_ptr<backend::Engine> remote_engine(const Link& link, const backend::Source& source,
                                               unsigned threads);

// Answers the requests of a remote_engine() on the other rank, until it receives Call::kEnd.
void serve_engine(const Link& link, backend::Engine& engine, const backend::Source& source);

}  // namespace hrxdb::ranks
