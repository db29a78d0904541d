# One CTest test for each topic.
set(seconds 600)
if(CMAKE_CXX_FLAGS MATCHES -fsanitize)
  set(seconds 1800)  # The emulator is ten times slower there.
endif()
file(GLOB files CONFIGURE_DEPENDS test_*.py)
foreach(file IN LISTS files)
  string(REGEX REPLACE ".*/test_(.*)\\.py" "cli-\\1" name ${file})
  add_test(NAME ${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run ${file})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT HRXDB_BUILD=${PROJECT_BINARY_DIR}
    TIMEOUT ${seconds} SKIP_RETURN_CODE 5)  # What pytest returns if a whole file is skipped.
endforeach()
set_tests_properties(cli-gpu_limits PROPERTIES LABELS gpu-limits)
# `ctest -L quick` runs these, the unit tests and the API's tests, in under a minute on one core.
set_tests_properties(cli-cookbook cli-eval cli-fields cli-gather cli-graph_rules cli-info cli-ingest cli-merge
  cli-rules cli-search cli-sketches cli-text_formats cli-where PROPERTIES LABELS quick)
