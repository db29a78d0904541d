// The vector operations of vectors.h in plain C++, and the table of kernels built from them.
#include <bit>
#include <cmath>

#include "kernels/cpu/table.h"

namespace hrxdb::kernels::cpu {
namespace {

// For any CPU. The compiler maps these vectors to whatever the baseline of its target has.
struct Portable {
  using Floats = float __attribute__((vector_size(16)));
  using Doubles = double __attribute__((vector_size(16)));
  using Ints = std::int32_t __attribute__((vector_size(16)));
  static constexpr std::size_t kLanes = 4;
  static constexpr std::size_t kGroupRows = 4;
  static constexpr std::size_t kPanelVectors = 2;
  static constexpr std::size_t kCodeVectors = 4;
  static constexpr std::size_t kCodeQueries = 2;
  static constexpr bool kUnsignedBytes = false;
  static constexpr bool kRoundsProducts = true;

  static Floats from_f16(const std::byte* from) {
    // half_to_float(), on all lanes at once.
    const Ints half = integers<std::uint16_t>(from);
    const Ints magnitude = half & 0x7FFF;
    const auto subnormal = std::bit_cast<Ints>(to_floats(magnitude) * 0x1p-24F);
    const Ints normal = (magnitude << 13) + (112 << 23) + ((magnitude >= 0x7C00) & (112 << 23));
    return std::bit_cast<Floats>((half ^ magnitude) << 16 | (magnitude < 0x0400 ? subnormal : normal));
  }
  static Floats from_bf16(const std::byte* from) {
    return std::bit_cast<Floats>(integers<std::uint16_t>(from) << 16);
  }
  static Floats from_u8(const std::byte* from) { return to_floats(integers<std::uint8_t>(from)); }
  static Floats from_i8(const std::byte* from) { return to_floats(integers<std::int8_t>(from)); }

  static Doubles widen_low(Floats v) { return Doubles{v[0], v[1]}; }
  static Doubles widen_high(Floats v) { return Doubles{v[2], v[3]}; }

  static Floats fma(Floats a, Floats b, Floats c) { return a * b + c; }
  static Doubles fma(Doubles a, Doubles b, Doubles c) {
    return Doubles{std::fma(a[0], b[0], c[0]), std::fma(a[1], b[1], c[1])};
  }

  // Two products fit 16 bits.
  static Ints add_byte_products(Ints a, Ints b, Ints c) {
    const auto x = std::bit_cast<Shorts>(a);
    const auto y = std::bit_cast<Shorts>(b);
    const auto pairs = std::bit_cast<Ints>((x << 8 >> 8) * (y << 8 >> 8) + (x >> 8) * (y >> 8));
    return c + (pairs << 16 >> 16) + (pairs >> 16);
  }

  static float sum(Floats v) { return (v[0] + v[2]) + (v[1] + v[3]); }
  static unsigned not_below(Floats a, Floats b) {
    const Ints bits = ~(a < b) & Ints{1, 2, 4, 8};
    return static_cast<unsigned>(bits[0] | bits[1] | bits[2] | bits[3]);
  }

 private:
  using Shorts = std::int16_t __attribute__((vector_size(16)));

  template <typename Stored>
  static Ints integers(const std::byte* from) {
    const auto stored = load<std::array<Stored, kLanes>>(from);
    return Ints{stored[0], stored[1], stored[2], stored[3]};
  }
  static Floats to_floats(Ints values) { return __builtin_convertvector(values, Floats); }
};

}  // namespace

constinit const Kernels kPortable =
    make_kernels<Portable>("portable", {.rows = 4e9, .panel = 10e9, .codes = 14e9});

}  // namespace hrxdb::kernels::cpu
