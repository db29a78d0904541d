add_test(NAME install COMMAND ${PROJECT_SOURCE_DIR}/tests/cli/run ${CMAKE_CURRENT_SOURCE_DIR})
# Its own builds take this one's tools, as a machine with Ninja may have no make.
set_property(TEST install PROPERTY ENVIRONMENT HRXDB_BUILD=${PROJECT_BINARY_DIR}
  CMAKE=${CMAKE_COMMAND} "CMAKE_GENERATOR=${CMAKE_GENERATOR}" CXX=${CMAKE_CXX_COMPILER})
