add_library(hrxdb_sweep STATIC
  canvas.cpp
  grid.cpp
  plot.cpp
  recall_plot.cpp
  recall_sweep.cpp
  sweep.cpp
  winner.cpp)
target_link_libraries(hrxdb_sweep PUBLIC hrxdb_bench)
target_compile_options(hrxdb_sweep PRIVATE -O1)  # Never timed.
