add_library(hrxdb_self_test STATIC array_jobs.cpp search_jobs.cpp self_test.cpp)
target_link_libraries(hrxdb_self_test PUBLIC hrxdb_cli)
target_compile_options(hrxdb_self_test PRIVATE -O1)  # Nothing here is timed.
