# A project that uses an installed hrxdb or, given -DREPOSITORY=URL, builds one of its own.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)

if(REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(hrxdb GIT_REPOSITORY ${REPOSITORY} GIT_TAG origin/HEAD)
  FetchContent_MakeAvailable(hrxdb)
else()
  find_package(hrxdb ${WANTED_VERSION} REQUIRED)
endif()

add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE hrxdb::hrxdb)
