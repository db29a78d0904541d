find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

add_library(hrxdb_cli STATIC
  completions.cpp
  console.cpp
  corpus_args.cpp
  device_args.cpp
  files.cpp
  help.cpp
  job_args.cpp
  long_job.cpp
  option.cpp
  parser.cpp
  progress.cpp
  search_args.cpp
  signals.cpp
  stats.cpp
  tool.cpp)
target_include_directories(hrxdb_cli PUBLIC ${PROJECT_SOURCE_DIR}/tools)
target_link_libraries(hrxdb_cli PUBLIC hrxdb_core hrxdb_settings nlohmann_json::nlohmann_json PRIVATE CLI11::CLI11)
# Slow to compile, and run once.
set_source_files_properties(parser.cpp stats.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON COMPILE_OPTIONS -Os)
