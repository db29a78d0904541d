add_library(hrxdb_bench STATIC
  args.cpp
  bench.cpp
  check.cpp
  generator.cpp
  matching.cpp
  maxsim.cpp
  moments.cpp
  primitives.cpp
  reference.cpp
  report.cpp
  rounding.cpp
  saved_data.cpp
  timing.cpp
  top_k.cpp
  trial_maker.cpp
  voting.cpp
  workload.cpp)
target_link_libraries(hrxdb_bench PUBLIC hrxdb_cli)
set_source_files_properties(args.cpp bench.cpp report.cpp moments.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
set_source_files_properties(args.cpp bench.cpp report.cpp PROPERTIES COMPILE_OPTIONS -O1)  # Never timed.
set_source_files_properties(moments.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)  # Computes no score.
