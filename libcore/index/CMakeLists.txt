hrxdb_add_layer(index
  fingerprint.cpp
  index.cpp
  index_engine.cpp
  index_file.cpp
  index_type.cpp)
target_include_directories(hrxdb_index SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
