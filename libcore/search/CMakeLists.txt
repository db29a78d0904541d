hrxdb_add_layer(search
  devices.cpp
  placement.cpp
  row_set.cpp
  searcher.cpp
  where.cpp)
set_source_files_properties(devices.cpp PROPERTIES COMPILE_DEFINITIONS HRXDB_VERSION="${PROJECT_VERSION}")
