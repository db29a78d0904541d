add_executable(conformance-test
  assign_test.cpp
  binary_index_test.cpp
  bits_test.cpp
  gpu_budget_test.cpp
  gpu_corpus_test.cpp
  gpu_primitives_test.cpp
  gpu_search_test.cpp
  hash_index_test.cpp
  heads_test.cpp
  known_answer_test.cpp
  maxsim_test.cpp
  primitives_test.cpp
  rules_test.cpp
  search_test.cpp
  scan_test.cpp
  searcher_test.cpp
  spread_test.cpp
  stored_sketch_test.cpp
  trial.cpp
  variants.cpp)
target_link_libraries(conformance-test PRIVATE hrxdb_test_main hrxdb_test_support)
list(JOIN HRXDB_CUDA_ARCHITECTURES " " chips)
set_source_files_properties(scan_test.cpp PROPERTIES
  COMPILE_DEFINITIONS HRXDB_CUDA_ARCHITECTURES="${chips}" SKIP_PRECOMPILE_HEADERS ON)
set_target_properties(conformance-test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

# An entry for each device, so that they can run at once. One that is absent is reported as skipped.
function(hrxdb_add_conformance device)
  add_test(NAME conformance-${device} COMMAND conformance-test ${ARGN})
  set_tests_properties(conformance-${device} PROPERTIES
    ENVIRONMENT HRXDB_TEST_DEVICES=${device} SKIP_RETURN_CODE 77)
endfunction()

foreach(device cpu cuda hip)
  hrxdb_add_conformance(${device})
endforeach()
hrxdb_add_conformance(emulator32 --test-suite-exclude=large,huge)
# How rows are spread is the host's work, which one emulator is enough to show.
hrxdb_add_conformance(emulator64 --test-suite-exclude=large,huge --source-file-exclude=*spread_test*)
# These differ from the first two only in their matrix cores. The release check gives them more.
foreach(device emulator1201 emulator942 emulator950)
  hrxdb_add_conformance(${device} --test-suite-exclude=large,huge --source-file=*scan_test*,*assign_test*)
endforeach()
