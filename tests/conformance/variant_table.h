// Every way of running a search that the suite holds to the same answers. Those that this machine or
// this build cannot run are left out.
#pragma once

#include <vector>

#include "conformance/variants.h"

namespace conformance {

inline std::vector<Variant> variant_table() {
  using enum Size;
  std::vector<Variant> table;

  Size largest = kHuge;
  for (const std::string isa :
       {"isa=amx", "isa=avx512", "isa=avx2", "isa=neonmatrix", "isa=neondot", "isa=neon", "isa=portable"}) {
    if (isa == "isa=portable") largest = kLarge;
    for (const unsigned bits : {4, 8}) {
      table.push_back({"cpu", isa, isa == "isa=portable" ? kSmall : kLarge, 0, bits});
      table.push_back({"cpu", isa + ",tile_rows=29,held_rows=5,pass_queries=50", kSmall, 3, bits});
    }
    table.push_back({"cpu", isa + ",head=64,tile_rows=29,held_rows=50", kSmall, 3});
    // Their other kernels are those of AVX-512 and NEON.
    if (isa == "isa=amx" || isa == "isa=neonmatrix" || isa == "isa=neondot") continue;
    table.push_back({"cpu", isa, largest});
    table.push_back({"cpu", isa + ",scan=rows,tile_rows=7,pass_queries=50", kSmall, 3, 16});
    table.push_back({"cpu", isa + ",scan=panels,tile_rows=29", kSmall, 1, 16});
    table.push_back({"cpu", isa + ",tile_rows=100", isa == "isa=portable" ? kSmall : kLarge, 8, 16});
  }

  const std::string cramped = ",candidate_slots=64,chunk_rows=256";
  const std::string hasty = ",first_rows=1,growth=2";
  const std::string seeded = ",seed_rows=300";
  for (const char* gpu : {"cuda", "hip"}) {
    table.push_back({gpu, "scan=auto", kHuge});
    table.push_back({gpu, "scan=auto" + cramped, kLarge});
    table.push_back({gpu, "scan=auto,in_place=1", kSmall});
    table.push_back({gpu, "scan=auto,head=192", kLarge});
    table.push_back({gpu, "scan=wgmma,group=256,prefilter=1", kLarge, 0, 8});
    table.push_back({gpu, "scan=wgmma,group=256,prefilter=1,head=128" + hasty, kLarge});
    table.push_back({gpu, "scan=auto,head=32" + cramped, kSmall});
    table.push_back({gpu, "scan=auto" + hasty, kLarge, 0, 4});
    table.push_back({gpu, "scan=rows,threads=512,lanes=4", kLarge, 0, 16});
    table.push_back({gpu, "scan=rows,threads=64,lanes=32", kLarge, 0, 8});
    for (const unsigned bits : {8, 16}) {
      table.push_back({gpu, "scan=auto", kHuge, 0, bits});
      table.push_back({gpu, "scan=auto" + seeded, kLarge, 0, bits});
      for (const char* scan : {"scan=rows", "scan=plain", "scan=mma", "scan=wgmma"}) {
        table.push_back({gpu, scan + (bits == 8 ? hasty : ""), kLarge, 0, bits});
      }
    }
  }

  table.push_back({"emulator32", "scan=auto" + hasty, kSmall, 0, 16});
  table.push_back({"emulator32", "scan=mma" + cramped, kSmall, 0, 8});
  table.push_back({"emulator32", "scan=auto", kSmall, 0, 4});
  table.push_back({"emulator32", "scan=auto,head=32" + seeded, kSmall});
  table.push_back({"emulator32", "scan=plain,in_place=1", kSmall, 0, 16});
  table.push_back({"emulator64", "scan=auto" + hasty, kSmall, 0, 8});
  table.push_back({"emulator64", "scan=mma" + cramped + seeded, kSmall, 0, 16});
  table.push_back({"emulator64", "scan=plain" + seeded, kSmall, 0, 8});
  table.push_back({"emulator64", "scan=auto,head=32,candidate_slots=64", kSmall});
  for (const char* emulator : {"emulator1201", "emulator942", "emulator950"}) {
    for (const unsigned bits : {8, 16}) table.push_back({emulator, "scan=mma" + seeded, kSmall, 0, bits});
  }
  return table;
}

}  // namespace conformance
