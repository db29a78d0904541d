add_test(NAME compatibility COMMAND ${PROJECT_SOURCE_DIR}/tests/cli/run ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(compatibility PROPERTIES ENVIRONMENT HRXDB_BUILD=${PROJECT_BINARY_DIR})
