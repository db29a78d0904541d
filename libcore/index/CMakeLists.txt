hrxdb_add_layer(index
  binary/cascade.cpp
  binary/code_scanner.cpp
  binary/reranker.cpp
  binary/sign_encoder.cpp
  binary/type.cpp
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
