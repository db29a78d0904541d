hrxdb_add_layer(search
  deepening.cpp
  devices.cpp
  listed_rows.cpp
  lone_search.cpp
  placement.cpp
  request.cpp
  results_builder.cpp
  row_set.cpp
  searcher.cpp
  vote.cpp
  where.cpp)
set_source_files_properties(devices.cpp PROPERTIES COMPILE_DEFINITIONS HRXDB_VERSION="${PROJECT_VERSION}")
