find_package(ZLIB REQUIRED)
find_package(zstd REQUIRED)
find_package(simdjson REQUIRED)

# From the bottom up. scripts/check-layers keeps each from using a later one.
foreach(layer base io formats backend store columns search records cluster index jobs)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${layer}/*.cpp)
  # Those of the modules, and those for one kind of CPU, are added elsewhere.
  list(FILTER sources EXCLUDE REGEX "/(backend/(gpu|mpi)/|tables/(arrow|hdf5)|page_checksum_avx)[^/]*$")
  hrxdb_add_layer(${layer} ${sources})
endforeach()
add_subdirectory(formats/tables)
add_subdirectory(backend/mpi)

target_link_libraries(hrxdb_base PRIVATE ${CMAKE_DL_LIBS})
target_link_libraries(hrxdb_io PRIVATE ZLIB::ZLIB zstd::libzstd_shared)
target_link_libraries(hrxdb_formats PRIVATE ZLIB::ZLIB simdjson::simdjson)
set_source_files_properties(base/module.cpp PROPERTIES
  SKIP_PRECOMPILE_HEADERS ON COMPILE_DEFINITIONS HRXDB_BIN_TO_LIB="${HRXDB_BIN_TO_LIB}")
set_source_files_properties(search/installation.cpp PROPERTIES COMPILE_DEFINITIONS HRXDB_VERSION="${PROJECT_VERSION}")

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(checksum formats/hrx/page_checksum)
  target_sources(hrxdb_formats PRIVATE ${checksum}_avx2.cpp ${checksum}_avx512.cpp)
  set_source_files_properties(${checksum}_avx2.cpp PROPERTIES COMPILE_OPTIONS -mavx2 SKIP_PRECOMPILE_HEADERS ON)
  # GCC 12 warns of the undefined vectors that its own AVX-512 intrinsics pass.
  set_source_files_properties(${checksum}_avx512.cpp PROPERTIES
    COMPILE_OPTIONS "-mavx512f;-Wno-uninitialized" SKIP_PRECOMPILE_HEADERS ON)
endif()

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
if(NOT SKBUILD)  # A wheel holds no links, so it would get three copies.
  set_target_properties(hrxdb PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
endif()
hrxdb_export_only(hrxdb ${CMAKE_CURRENT_SOURCE_DIR}/libhrxdb.map)
