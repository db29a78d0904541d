# What a real runtime refuses or gets wrong, played by the emulator: `ctest -L gpu-limits`.
add_executable(gpu-limits-test failed_calls_test.cpp grid_test.cpp host_memory_test.cpp)
target_link_libraries(gpu-limits-test PRIVATE hrxdb_test_main hrxdb_test_support hrxdb_self_test)
set_target_properties(gpu-limits-test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
add_dependencies(gpu-limits-test hrxdb_emulator32)

foreach(topic failed_calls grid host_memory)
  add_test(NAME gpu-limits-${topic} COMMAND gpu-limits-test --source-file=*/${topic}_test.cpp)
  set_tests_properties(gpu-limits-${topic} PROPERTIES LABELS gpu-limits FAIL_REGULAR_EXPRESSION "assertions: +0 ")
endforeach()
