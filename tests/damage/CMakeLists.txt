hrxdb_add_test(damage containers_test.cpp working_files_test.cpp)
target_compile_definitions(damage-test PRIVATE HRXDB_GOLDEN_FOLDER="${PROJECT_SOURCE_DIR}/tests/compat")
