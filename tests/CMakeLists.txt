find_package(doctest REQUIRED)

add_library(hrxdb_test_main OBJECT support/main.cpp)
target_link_libraries(hrxdb_test_main PUBLIC doctest::doctest hrxdb_core hrxdb_settings)
target_include_directories(hrxdb_test_main PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(hrxdb_test_main PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
target_compile_options(hrxdb_test_main PUBLIC -O1)  # Tests take longer to compile than to run.

# hrxdb_add_test(NAME SOURCE...) makes the doctest program tests/NAME-test and registers it with CTest.
function(hrxdb_add_test name)
  add_executable(${name}-test ${ARGN})
  target_link_libraries(${name}-test PRIVATE hrxdb_test_main hrxdb_test_support)
  set_target_properties(${name}-test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_test(NAME ${name} COMMAND ${name}-test)
endfunction()

add_subdirectory(emulator)
add_subdirectory(support)
add_subdirectory(unit)
add_subdirectory(api)
add_subdirectory(conformance)
add_subdirectory(damage)
add_subdirectory(gpu)
add_subdirectory(gpu_limits)
add_subdirectory(cli)
add_subdirectory(compat)
add_subdirectory(install)
