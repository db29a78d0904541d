# The compiled half of the Python package, which uses libhrxdb like any other program.

if(NOT SKBUILD AND NOT Python_EXECUTABLE AND EXISTS ${PROJECT_SOURCE_DIR}/.cache/venv/bin/python)
  set(Python_EXECUTABLE ${PROJECT_SOURCE_DIR}/.cache/venv/bin/python)
endif()
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
# libhrxdb does not export these, and they hold no state. Linking hrxdb_core instead would bring in a second
# thread pool and a second cancel scope.
list(APPEND sources ../base/edit_distance.cpp ../base/names.cpp ../base/printing.cpp)
nanobind_add_module(hrxdb_python STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS ${sources})
target_link_libraries(hrxdb_python PRIVATE hrxdb hrxdb_settings)
target_link_options(hrxdb_python PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(hrxdb_python PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/hrxdb/python)
hrxdb_set_runpath(hrxdb_python ../..)

if(SKBUILD)
  install(TARGETS hrxdb_python LIBRARY DESTINATION ${HRXDB_MODULE_DIR}/python)
  file(GLOB licence ${NB_DIR}-*.dist-info/licenses/LICENSE)
  install(FILES ${licence} DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/hrxdb/nanobind)
else()
  # So PYTHONPATH=build/python is all that it takes to use the package from the build tree.
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/python)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/hrxdb ${PROJECT_BINARY_DIR}/python/hrxdb SYMBOLIC)
endif()
