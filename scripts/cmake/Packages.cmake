# What cpack makes: a .deb and a tarball of hrxdb, and of each module that was built.

set(summary_cuda "Searches on NVIDIA GPUs, given NVIDIA's driver.")
set(summary_hip "Searches on AMD GPUs.")
set(summary_arrow "Reads Parquet, Arrow and Feather files.")
set(summary_hdf5 "Reads HDF5 files.")
set(summary_mpi "Shares a job among MPI ranks.")

set(CPACK_GENERATOR TGZ)
find_program(HRXDB_SHLIBDEPS dpkg-shlibdeps)
if(HRXDB_SHLIBDEPS)
  list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_PACKAGE_CONTACT "the hrxdb authors")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

set(release ${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_FILE_NAME hrxdb-${release})
set(CPACK_ARCHIVE_COMPONENT_INSTALL ON)

set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_HRXDB-MPI_PACKAGE_RECOMMENDS openmpi-bin)

function(hrxdb_add_package name description depends)
  string(TOUPPER ${name} key)
  set(CPACK_ARCHIVE_${key}_FILE_NAME ${name}-${release} PARENT_SCOPE)
  set(CPACK_DEBIAN_${key}_PACKAGE_NAME ${name} PARENT_SCOPE)
  set(CPACK_DEBIAN_${key}_DESCRIPTION ${description} PARENT_SCOPE)
  set(CPACK_DEBIAN_${key}_PACKAGE_DEPENDS ${depends} PARENT_SCOPE)
  set(CPACK_COMPONENTS_ALL ${CPACK_COMPONENTS_ALL} ${name} PARENT_SCOPE)
endfunction()

hrxdb_add_package(hrxdb "The tools and their manual, and the C++ library with its headers." "")
get_property(modules GLOBAL PROPERTY HRXDB_MODULES)
foreach(module IN LISTS modules)
  # A module's interface is private, and changes between versions.
  hrxdb_add_package(hrxdb-${module} "An optional module. ${summary_${module}}" "hrxdb (= ${PROJECT_VERSION})")
endforeach()
list(TRANSFORM modules PREPEND hrxdb-)
list(JOIN modules ", " CPACK_DEBIAN_HRXDB_PACKAGE_SUGGESTS)

# The sonames of fmt and simdjson differ from one system to the next, so a tarball brings its own. Those of zlib
# and zstd do not, and an older copy of ours could shadow the one that MPI, HDF5 or a host program needs.
find_package(simdjson REQUIRED)
foreach(library fmt::fmt simdjson::simdjson)
  get_target_property(type ${library} TYPE)
  if(type STREQUAL "SHARED_LIBRARY")
    install(IMPORTED_RUNTIME_ARTIFACTS ${library}
      LIBRARY DESTINATION ${HRXDB_MODULE_DIR}/bundled COMPONENT bundled EXCLUDE_FROM_ALL)
  endif()
endforeach()

# The licences of the libraries whose code is in ours, from where the system keeps them.
foreach(library cli11 fmt nlohmann-json3 simdjson xxhash)
  file(GLOB licences /usr/share/doc/*${library}-dev/copyright /usr/share/licenses/${library}*/LICENSE*)
  install(FILES ${licences} DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/hrxdb/${library})
endforeach()

set(CPACK_PROJECT_CONFIG_FILE ${CMAKE_CURRENT_LIST_DIR}/PackageKinds.cmake)
set(CPACK_HRXDB_DATA_DIR ${CMAKE_INSTALL_DATADIR})
include(CPack)
