# Built only by tests/fuzz/run, with Clang and with every file instrumented. Other builds declare it too, so
# that scripts/lint knows how it is compiled.
add_executable(hrxdb-fuzz fuzz.cpp)
target_link_libraries(hrxdb-fuzz PRIVATE hrxdb_core hrxdb_settings)
target_link_options(hrxdb-fuzz PRIVATE -fsanitize=fuzzer)
