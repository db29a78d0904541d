hrxdb_add_layer(formats
  binary/array_reader.cpp
  binary/faiss.cpp
  binary/named_arrays.cpp
  binary/npy.cpp
  binary/npz.cpp
  binary/pg_copy.cpp
  binary/plain_arrays.cpp
  binary/safetensors.cpp
  binary/value_type.cpp
  binary/zip.cpp
  chunk_builder.cpp
  column_file.cpp
  data_directory.cpp
  datum.cpp
  decoders.cpp
  fields/field_choice.cpp
  fields/field_names.cpp
  fields/id_choice.cpp
  fields/value_columns.cpp
  format.cpp
  hrx/container.cpp
  hrx/container_writer.cpp
  hrx/hrx_file.cpp
  hrx/hrx_writer.cpp
  hrx/page_checksum.cpp
  id_file.cpp
  input.cpp
  input_paths.cpp
  line_reader.cpp
  list_file.cpp
  output/graph_writer.cpp
  output/json_results.cpp
  output/line_formats.cpp
  output/matrix_file.cpp
  output/output_format.cpp
  output/result_matrix.cpp
  output/result_text.cpp
  output/result_writer.cpp
  output/vector_writer.cpp
  output/vote_writer.cpp
  printing.cpp
  queries/query_keys.cpp
  queries/query_reader.cpp
  queries/query_source.cpp
  results/read_jsonl.cpp
  results/read_matrix.cpp
  results/result_reader.cpp
  resume/checkpoint.cpp
  resume/checkpoint_file.cpp
  resume/job_identity.cpp
  resume/journal.cpp
  resume/partial_file.cpp
  tables/modules.cpp
  text/cell_reader.cpp
  text/json_paths.cpp
  text/json_reader.cpp
  text/json_rows.cpp
  text/json_splitter.cpp
  text/json_tree.cpp
  text/json_walk.cpp
  text/numbers.cpp
  text/sniff.cpp
  text/table_header.cpp
  text/table_layout.cpp
  text/table_reader.cpp
  text/table_sample.cpp
  text/total_rows.cpp
  text/word_vectors.cpp)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_sources(hrxdb_formats PRIVATE hrx/page_checksum_avx2.cpp hrx/page_checksum_avx512.cpp)
  set_source_files_properties(hrx/page_checksum_avx2.cpp PROPERTIES COMPILE_OPTIONS -mavx2 SKIP_PRECOMPILE_HEADERS ON)
  # GCC 12 warns of the undefined vectors that its own AVX-512 intrinsics pass.
  set_source_files_properties(hrx/page_checksum_avx512.cpp PROPERTIES
    COMPILE_OPTIONS "-mavx512f;-Wno-uninitialized" SKIP_PRECOMPILE_HEADERS ON)
endif()

find_package(ZLIB REQUIRED)
find_package(zstd REQUIRED)
target_link_libraries(hrxdb_formats PRIVATE ZLIB::ZLIB zstd::libzstd_shared)

find_package(simdjson REQUIRED)
target_link_libraries(hrxdb_formats PRIVATE simdjson::simdjson)

add_subdirectory(tables)
