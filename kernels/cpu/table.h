// Instantiates every kernel for one instruction set.
#pragma once

#include <utility>

#include "kernels/cpu/encode.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/nominate.h"
#include "kernels/cpu/project.h"
#include "kernels/cpu/rescore.h"
#include "kernels/cpu/scan_codes.h"
#include "kernels/cpu/scan_maxima.h"
#include "kernels/cpu/scan_panel.h"
#include "kernels/cpu/scan_rows.h"

namespace hrxdb::kernels::cpu {

template <typename Isa, DType... kTypes>
constexpr auto make_row_kernels() {
  decltype(Kernels::by_dtype) table{};
  ((table[static_cast<std::size_t>(kTypes)] = {scan_rows<Isa, kTypes>, pack_rows<Isa, kTypes>,
                                               estimate_row<Isa, kTypes>, widen_row<Isa, kTypes>,
                                               read_control<Isa, kTypes>}),
   ...);
  return table;
}

template <typename Isa, typename CodeIsa, std::size_t... kIndex>
constexpr auto make_code_kernels(std::index_sequence<kIndex...>) {
  PerEncoding<CodeKernels> table;
  ((table[kSketches[kIndex]] = {write_code<Isa, info(kSketches[kIndex]).bits>,
                                scan_codes<CodeIsa, info(kSketches[kIndex]).bits>}),
   ...);
  return table;
}

// `CodeIsa` may add an extension that only scan_codes has a use for.
template <typename Isa, typename CodeIsa = Isa>
constexpr Kernels make_kernels(std::string_view name, Rates rates) {
  using enum DType;
  return {.name = name,
          .panel_queries = Isa::kPanelVectors * Isa::kLanes,
          .group_rows = Isa::kGroupRows,
          .values_per_word = PanelFormat<Isa>::kValuesPerWord,
          .code_panel_queries = 12,  // A whole number of the blocks of any `CodeIsa`.
          .has_short_sums = kHasShortSums<CodeIsa>,
          .rates = rates,
          .by_dtype = make_row_kernels<Isa, kF16, kBF16, kF32, kU8, kI8>(),
          .by_sketch = make_code_kernels<Isa, CodeIsa>(std::make_index_sequence<kSketches.size()>{}),
          .make_coeffs = make_coeffs<Isa>,
          .nominate = nominate<Isa>,
          .pack_query = pack_query<Isa>,
          .panel_precision = panel_precision<Isa>,
          .scan_panel = scan_panel<Isa>,
          .scan_maxima = scan_maxima<Isa>,
          .rotate = rotate<Isa>,
          .project = project<Isa>,
          .make_sketch_coeffs = make_sketch_coeffs<Isa>,
          .exact_dot = exact_sum<Isa, false>,
          .exact_distance = exact_sum<Isa, true>};  // namespace hrxdb::kernels::cpu
}

}  // namespace hrxdb::kernels::cpu
