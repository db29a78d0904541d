add_library(hrxdb_column STATIC
  args.cpp
  join.cpp
  numbers.cpp
  operations.cpp
  output.cpp
  summaries.cpp)
target_link_libraries(hrxdb_column PUBLIC hrxdb_cli)
