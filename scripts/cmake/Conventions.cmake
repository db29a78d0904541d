# Settings that every target shares, and the helpers that declare layers and modules.
#
# The build tree has the shape of an installed one: bin/, lib/libhrxdb.so and lib/hrxdb/<module>.so.

include(GNUInstallDirs)

if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
else()
  # A host project's flags must not change a score, nor its lack of a build type slow the search.
  add_compile_options(-fno-fast-math $<$<CONFIG:>:-O2>)
endif()
option(HRXDB_WERROR "Treat compiler warnings as errors" OFF)
option(HRXDB_UNITY "Compile each layer as one file, which is quicker from scratch" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
file(RELATIVE_PATH HRXDB_BIN_TO_LIB ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
cmake_path(SET CMAKE_LIBRARY_OUTPUT_DIRECTORY NORMALIZE ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${HRXDB_BIN_TO_LIB})
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CMAKE_DEBUG_POSTFIX "")

# Modules are installed here, and a tarball keeps the libraries that it brings along in bundled/ below it.
set(HRXDB_MODULE_DIR ${CMAKE_INSTALL_LIBDIR}/hrxdb)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME hrxdb)

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

# Contraction is off everywhere, so that the exact score has the same bits under every compiler.
# Kernels that want a fused multiply-add ask for one.
add_library(hrxdb_settings INTERFACE)
target_include_directories(hrxdb_settings INTERFACE
  ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/libcore ${PROJECT_SOURCE_DIR}/libcore/include)
target_include_directories(hrxdb_settings SYSTEM INTERFACE ${XXHASH_INCLUDE_DIR})
target_compile_options(hrxdb_settings INTERFACE
  "$<$<COMPILE_LANGUAGE:CXX>:-ffp-contract=off;-fno-semantic-interposition;-ffunction-sections;-fdata-sections>"
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wshadow;-Wno-missing-field-initializers>"
  "$<$<AND:$<COMPILE_LANGUAGE:CXX>,$<BOOL:${HRXDB_WERROR}>>:-Werror>")
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION MATCHES "^12\\.")
  # GCC 12 sees overlapping and out-of-bounds copies in std::string's own insert and operator+.
  target_compile_options(hrxdb_settings INTERFACE
    "$<$<COMPILE_LANGUAGE:CXX>:-Wno-restrict;-Wno-stringop-overflow;-Wno-array-bounds>")
endif()
target_link_options(hrxdb_settings INTERFACE LINKER:--gc-sections LINKER:--as-needed)
target_link_libraries(hrxdb_settings INTERFACE Threads::Threads fmt::fmt)

# hrxdb_add_layer(NAME SOURCE...) makes the target hrxdb_NAME, whose objects go into libhrxdb and hrxdb_core.
function(hrxdb_add_layer name)
  add_library(hrxdb_${name} OBJECT ${ARGN})
  target_link_libraries(hrxdb_${name} PRIVATE hrxdb_settings)
  set_property(GLOBAL APPEND PROPERTY HRXDB_LAYERS hrxdb_${name})
endfunction()

# Has `target` look for libraries in `folder`, which is relative to itself, and wherever the build found them.
# The build tree gets the same path: CMake would pad another with empty entries, which mean the current folder.
function(hrxdb_set_runpath target folder)
  set_target_properties(${target} PROPERTIES
    INSTALL_RPATH "$ORIGIN/${folder}" INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)
endfunction()

# Hidden visibility still lets out the instances of other libraries' templates. A version script does not.
function(hrxdb_export_only target script)
  target_link_options(${target} PRIVATE "LINKER:--version-script=${script}")
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${script})
endfunction()

# hrxdb_add_module(NAME [NO_INSTALL] SOURCE...) makes lib/hrxdb/NAME.so, for load_module("NAME").
# It is installed as the component hrxdb-NAME, which becomes a package of its own.
function(hrxdb_add_module name)
  cmake_parse_arguments(module NO_INSTALL "" "" ${ARGN})
  add_library(hrxdb_${name} MODULE ${module_UNPARSED_ARGUMENTS})
  target_link_libraries(hrxdb_${name} PRIVATE hrxdb_core hrxdb_settings)
  target_link_options(hrxdb_${name} PRIVATE LINKER:--exclude-libs,ALL)
  set_target_properties(hrxdb_${name} PROPERTIES
    PREFIX "" OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY $<TARGET_FILE_DIR:hrxdb>/hrxdb)
  if(NOT module_NO_INSTALL)
    hrxdb_export_only(hrxdb_${name} ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/module.map)
    hrxdb_set_runpath(hrxdb_${name} bundled)
    install(TARGETS hrxdb_${name} LIBRARY DESTINATION ${HRXDB_MODULE_DIR} COMPONENT hrxdb-${name})
    set_property(GLOBAL APPEND PROPERTY HRXDB_MODULES ${name})
  endif()
endfunction()

# Parsing the standard headers and instantiating their templates takes much of each file's time. So a target under
# `folder` that has enough files precompiles those headers, unless a compiler cache gains more without. With
# HRXDB_UNITY it is compiled as one file instead.
function(hrxdb_share_compiling folder)
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  list(REMOVE_ITEM targets hrxdb_cpu_kernels kernels-test)  # Their files compile kernels in different ways.
  foreach(target IN LISTS targets)
    get_target_property(sources ${target} SOURCES)
    list(FILTER sources INCLUDE REGEX "\\.cpp$")
    list(LENGTH sources count)
    if(HRXDB_UNITY AND count GREATER 2)
      set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
    elseif(count GREATER 5 AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
      target_precompile_headers(${target} PRIVATE <algorithm> <cmath> <condition_variable> <functional> <map>
        <memory> <mutex> <optional> <span> <string> <thread> <vector> <fmt/format.h>)
    endif()
  endforeach()
  get_directory_property(children DIRECTORY ${folder} SUBDIRECTORIES)
  foreach(child IN LISTS children)
    hrxdb_share_compiling(${child})
  endforeach()
endfunction()
