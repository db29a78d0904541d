# The only doctest program that links libhrxdb itself, so a part of the API that is not exported fails here.
add_executable(api-test api_test.cpp cancel_test.cpp jobs_test.cpp resume_test.cpp ../support/main.cpp)
set_source_files_properties(../support/main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(api-test PRIVATE doctest::doctest hrxdb)
target_compile_definitions(api-test PRIVATE
  DOCTEST_CONFIG_SUPER_FAST_ASSERTS HRXDB_INGEST="$<TARGET_FILE:hrxdb-ingest>")
target_compile_options(api-test PRIVATE -O1 -Wall -Wextra -Wno-missing-field-initializers)
set_target_properties(api-test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
set_source_files_properties(../support/main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
add_dependencies(api-test hrxdb-ingest)
add_test(NAME api COMMAND api-test)
set_tests_properties(api PROPERTIES LABELS quick)
