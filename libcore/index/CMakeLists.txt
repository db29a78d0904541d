hrxdb_add_layer(index
  device.cpp
  fingerprint.cpp
  index.cpp
  index_engine.cpp
  index_file.cpp
  index_type.cpp
  kmeans.cpp
  kmeans_starts.cpp
  points.cpp)
target_include_directories(hrxdb_index SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
