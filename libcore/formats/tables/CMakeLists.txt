# Each module is built if its library is found.

# FindHDF5 compiles a C program.
enable_language(C)
find_package(HDF5 QUIET COMPONENTS C HL)
if(HDF5_FOUND AND NOT HDF5_IS_PARALLEL)
  hrxdb_add_module(hdf5 hdf5.cpp)
  target_include_directories(hrxdb_hdf5 SYSTEM PRIVATE ${HDF5_INCLUDE_DIRS})
  target_link_libraries(hrxdb_hdf5 PRIVATE ${HDF5_HL_LIBRARIES} ${HDF5_LIBRARIES})
else()
  message(STATUS "No HDF5 module: libhdf5 was not found")
endif()

# Where the system has no Arrow, the set-up scripts fetch Apache's pyarrow wheel, which holds the C++
# libraries and their headers.
file(GLOB wheel ${PROJECT_SOURCE_DIR}/.cache/venv/lib/python3*/site-packages/pyarrow)
if(SKBUILD)
  execute_process(COMMAND ${Python_EXECUTABLE} -c "import pyarrow; print(pyarrow.__path__[0], end='')"
    OUTPUT_VARIABLE wheel COMMAND_ERROR_IS_FATAL ANY)
endif()
find_path(HRXDB_PYARROW_DIR include/parquet/arrow/reader.h PATHS ${wheel} NO_DEFAULT_PATH
  DOC "A pyarrow package to take Arrow's C++ libraries from, if the system has none")
if(NOT SKBUILD)
  find_package(Parquet CONFIG QUIET)
endif()
file(GLOB arrow_sources CONFIGURE_DEPENDS arrow_*.cpp)
if(Parquet_FOUND AND Parquet_VERSION VERSION_GREATER_EQUAL 21)
  hrxdb_add_module(arrow ${arrow_sources})
  target_link_libraries(hrxdb_arrow PRIVATE Parquet::parquet_shared)
elseif(EXISTS ${HRXDB_PYARROW_DIR}/include)
  file(GLOB libraries CONFIGURE_DEPENDS ${HRXDB_PYARROW_DIR}/libarrow.so.* ${HRXDB_PYARROW_DIR}/libparquet.so.*)
  if(SKBUILD)
    include(PrivateLibraries)
    hrxdb_make_private(libraries)
  endif()
  hrxdb_add_module(arrow ${arrow_sources})
  target_include_directories(hrxdb_arrow SYSTEM PRIVATE ${HRXDB_PYARROW_DIR}/include)
  target_link_libraries(hrxdb_arrow PRIVATE ${libraries})
  # An installed tree must not depend on the source tree.
  set_target_properties(hrxdb_arrow PROPERTIES INSTALL_RPATH_USE_LINK_PATH OFF BUILD_WITH_INSTALL_RPATH OFF)
  install(FILES ${libraries} DESTINATION ${HRXDB_MODULE_DIR}/bundled COMPONENT hrxdb-arrow)
  file(GLOB notices ${HRXDB_PYARROW_DIR}-*.dist-info/licenses/*)
  install(FILES ${notices} DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/hrxdb-arrow/arrow COMPONENT hrxdb-arrow)
else()
  message(STATUS "No Parquet and Arrow module: Arrow 21 or newer was not found")
endif()
