hrxdb_add_layer(base
  allowance.cpp
  axis.cpp
  date_time.cpp
  descriptor.cpp
  edit_distance.cpp
  errors.cpp
  file_lock.cpp
  file_stamp.cpp
  mapped_file.cpp
  memory.cpp
  module.cpp
  names.cpp
  output_file.cpp
  read_ahead.cpp
  row_block.cpp
  schedule.cpp
  spool.cpp
  thread_pool.cpp)
set_source_files_properties(module.cpp PROPERTIES
  SKIP_PRECOMPILE_HEADERS ON COMPILE_DEFINITIONS HRXDB_BIN_TO_LIB="${HRXDB_BIN_TO_LIB}")
target_link_libraries(hrxdb_base PRIVATE ${CMAKE_DL_LIBS})
