add_subdirectory(base)
add_subdirectory(formats)
add_subdirectory(store)
add_subdirectory(backend)
add_subdirectory(search)
add_subdirectory(jobs)
add_subdirectory(index)

get_property(layers GLOBAL PROPERTY HRXDB_LAYERS)

# The tools, modules and tests use more than the public API, so each links in what it needs from here.
add_library(hrxdb_core STATIC)
target_link_libraries(hrxdb_core PRIVATE ${layers} hrxdb_settings)

add_library(hrxdb SHARED)
add_library(hrxdb::hrxdb ALIAS hrxdb)
target_link_libraries(hrxdb PRIVATE ${layers} hrxdb_settings)
target_include_directories(hrxdb PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(hrxdb PUBLIC cxx_std_20)
set_target_properties(hrxdb PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
hrxdb_export_only(hrxdb ${CMAKE_CURRENT_SOURCE_DIR}/libhrxdb.map)
