// The Work (cell_product.h) that turns the products of members and queries into candidates.
#pragma once

#include "kernels/gpu/cell_product.h"

namespace hrxdb::gpu {

// Members that are read in the search's encoding.
template <typename EncodingCode>
struct EncodedMembers {
  using Code = EncodingCode;
  const Search& search;
  const CellVisits& visits;

  HRXDB_DEVICE void stage_members(StagedVectors staged, const CellTask& /*task*/,
                                  const CopiedMembers& members, std::uint32_t step) const {
    members.stage(staged, search.encoded, step);
  }
  HRXDB_DEVICE bool stage_coeffs(BoundCoeffs& staged, std::uint32_t row, std::uint32_t /*place*/) const {
    copy_async(reinterpret_cast<uint4*>(&staged), reinterpret_cast<const uint4*>(search.row_coeffs + row),
               true);
    return search.range.has(row);
  }
  [[nodiscard]] HRXDB_DEVICE QueryCoeffs coeffs_of(Key visitor) const {
    return search.query_coeffs[kernels::key_row(visitor)];
  }
};

// Members that are decoded from product codes. Their coefficients make a bound come out as the estimate of
// contract/product_code.h, bit for bit.
struct DecodedMembers {
  using Code = Int8Code;
  const Search& search;
  const CellVisits& visits;

  // A team's lanes take neighbouring members. So their codes lie together, and so do the words of the
  // codebook.
  HRXDB_DEVICE void stage_members(StagedVectors staged, const CellTask& task, const CopiedMembers& members,
                                  std::uint32_t step) const {
    using kernels::kListGroupRows;
    constexpr unsigned kChunkWords = kChunkBytes / sizeof(std::uint32_t);
    constexpr unsigned kOwnWords = kStepChunks * kChunkWords * kTileRows / kProductThreads;
    const ProductCodes& products = visits.products;
    const unsigned member = threadIdx.x % kTileRows;
    const std::size_t place = task.place(members.first + member);
    const std::uint8_t* codes =
        products.codes + (place - place % kListGroupRows) * products.subspaces + place % kListGroupRows;
    const unsigned first_chunk = threadIdx.x / kTileRows * kOwnWords / kChunkWords;
    const std::uint32_t first_word = (step * kStepChunks + first_chunk) * kChunkWords;
    const std::uint32_t last_word = products.subspaces * products.subspace_words - 1;

    // A word past the last is multiplied by zeros, so any will do.
    std::uint32_t words[kOwnWords];
#pragma unroll
    for (unsigned i = 0; i < kOwnWords; ++i) {
      const std::uint32_t word = smaller(first_word + i, last_word);
      const std::uint8_t code = codes[word / products.subspace_words * kListGroupRows];
      words[i] = products.codebook[word * kernels::kCodewords + code];
    }
#pragma unroll
    for (unsigned i = 0; i < kOwnWords; i += kChunkWords)
      *staged.at(member, first_chunk + i / kChunkWords) = {words[i], words[i + 1], words[i + 2],
                                                           words[i + 3]};
  }
  HRXDB_DEVICE bool stage_coeffs(BoundCoeffs& staged, std::uint32_t row, std::uint32_t place) const {
    staged = {1, 0, -visits.products.terms[place], 1};
    return search.range.has(row) && !visits.products.excluded.has(row);
  }
  [[nodiscard]] HRXDB_DEVICE QueryCoeffs coeffs_of(Key visitor) const {
    const QueryCoeffs own = search.query_coeffs[kernels::key_row(visitor)];
    return {own.floor, own.weight, kernels::key_value(visitor)};
  }
};

template <typename Members>
class Probes : public Members {
 public:
  struct alignas(kChunkBytes) Visitors {
    QueryCoeffs coeffs[kProbingGroup];
    std::uint32_t queries[kProbingGroup];
  };

  HRXDB_DEVICE Probes(const Members& members, Nominees nominees, CandidateBuffer& buffer)
      : Members{members}, nominees_{nominees}, buffer_{buffer} {
    forget_seeds();
  }

  [[nodiscard]] HRXDB_DEVICE std::uint32_t visitor_bytes() const { return this->search.encoded.query_bytes; }
  [[nodiscard]] HRXDB_DEVICE const uint4* visitor_code(std::uint32_t query) const {
    return query_chunks(this->search, query);
  }
  HRXDB_DEVICE void describe_visitor(const CellTask& task, unsigned i, Visitors& all) const {
    const Key key = task.visitor(i);
    all.coeffs[i] = task.has_visitor(i) ? this->coeffs_of(key) : QueryCoeffs{kernels::kNotANumber, 0, 0};
    all.queries[i] = task.has_visitor(i) ? kernels::key_row(key) : kNobody;
  }

  template <typename Fragments>
  HRXDB_DEVICE void take(const TeamTile<Probes>& tile, const Fragments& fragments) {
#pragma unroll
    for (unsigned fragment = 0; fragment < kFragmentsPerTeam; ++fragment) {
      const LaneMembers members{tile, fragment};
      if (makes_seeds()) {
        for_each_bound(tile, fragments[fragment], members, [&](unsigned group, unsigned i, float bound) {
          float& seed = seeds_[group][i % 2];
          seed =
              larger(seed, with_member(bound, tile.first / kTileRows * kTileRows + member_of(fragment, i)));
        });
      } else if (lists_all()) {
        for_each_bound(tile, fragments[fragment], members, [&](unsigned group, unsigned i, float bound) {
          list(tile, tile.first + member_of(fragment, i), visitor_of(group, i), bound, members.row_at(i / 2));
        });
      } else {
        nominate(this->search, fragments[fragment], members, tile.visitors.coeffs + tile.first_visitor,
                 tile.visitors.queries + tile.first_visitor, buffer_);
      }
    }
  }

  HRXDB_DEVICE void end_task(const TeamTile<Probes>& first_tile) {
    if (!makes_seeds()) return;
#pragma unroll
    for (unsigned column = 0; column < 2 * kTeamGroups; ++column) {
      const float seed = seeds_[column / 2][column % 2];
      const std::uint32_t query =
          first_tile.visitors.queries[first_tile.first_visitor + visitor_of(column / 2, column)];
      const std::uint32_t row = first_tile.task.member(first_tile.first + member_in(seed));
      buffer_.make_room(this->search, 1);
      if (query != kNobody && least_bound(seed) >= kernels::kNoFloor)
        buffer_.add(query, kernels::make_key(least_bound(seed), row));
    }
    forget_seeds();
  }

 private:
  static constexpr unsigned kTeamGroups = kProbingGroup / kTeamsAcross / 8;
  static constexpr std::uint32_t kMemberBits = kMostTaskTiles * kTileRows - 1;
  static_assert(kSeedsPerTask == kTeamsDown * kTeamLanes / 4);

  // The two members whose products a lane holds in one fragment.
  struct LaneMembers {
    HRXDB_DEVICE LaneMembers(const TeamTile<Probes>& tile, unsigned fragment) {
#pragma unroll
      for (unsigned i = 0; i < 2; ++i) {
        rows[i] = tile.rows[member_of(fragment, 2 * i)];
        coeffs[i] = tile.coeffs[member_of(fragment, 2 * i)];
        if (rows[i] == kNobody) coeffs[i].slack = -kernels::kInfinity;
      }
    }
    [[nodiscard]] HRXDB_DEVICE std::uint32_t row_at(unsigned i) const { return rows[i]; }

    std::uint32_t rows[2];
    BoundCoeffs coeffs[2];
  };

  [[nodiscard]] HRXDB_DEVICE bool makes_seeds() const { return nominees_ == Nominees::kSeeds; }
  [[nodiscard]] HRXDB_DEVICE bool lists_all() const {
    return std::is_same_v<typename Members::Code, Fp16Code> && nominees_ == Nominees::kAll;
  }

  // A seed is a bound whose low bits say which member has it. An infinite bound makes a NaN, and no seed.
  static HRXDB_DEVICE float with_member(float bound, std::uint32_t member) {
    return kernels::bits_as<float>((kernels::bits_as<std::uint32_t>(bound) & ~kMemberBits) | member);
  }
  static HRXDB_DEVICE std::uint32_t member_in(float seed) {
    return kernels::bits_as<std::uint32_t>(seed) & kMemberBits;
  }
  static HRXDB_DEVICE float least_bound(float seed) { return seed - std::fabs(seed) * 0x1p-11F - 0x1p-126F; }

  HRXDB_DEVICE void forget_seeds() {
#pragma unroll
    for (float(&pair)[2] : seeds_) pair[0] = pair[1] = -kernels::kInfinity;
  }

  template <typename Dot, typename Use>
  static HRXDB_DEVICE void for_each_bound(const TeamTile<Probes>& tile,
                                          const Fragment<Dot, kTeamGroups>& fragment,
                                          const LaneMembers& members, const Use& use) {
#pragma unroll
    for (unsigned group = 0; group < kTeamGroups; ++group) {
#pragma unroll
      for (unsigned i = 0; i < 4; ++i) {
        const QueryCoeffs& query = tile.visitors.coeffs[tile.first_visitor + visitor_of(group, i)];
        use(group, i, bound_of(fragment.dots[group][i], members.coeffs[i / 2], query));
      }
    }
  }

  HRXDB_DEVICE void list(const TeamTile<Probes>& tile, unsigned member, unsigned visitor, float bound,
                         std::uint32_t row) const {
    const std::uint32_t query = tile.visitors.queries[tile.first_visitor + visitor];
    if (query == kNobody || !tile.task.has_member(member)) return;
    this->search.candidates_of(query)[tile.task.place(member)] =
        bound >= kernels::kNoFloor ? kernels::make_key(bound, row) : 0;
  }

  const Nominees nominees_;
  CandidateBuffer& buffer_;
  float seeds_[kTeamGroups][2];  // For each of this lane's visitors.
};

}  // namespace hrxdb::gpu
