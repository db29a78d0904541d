# Installs libhrxdb with what find_package and pkg-config read. No installed file names the prefix.

include(CMakePackageConfigHelpers)

hrxdb_set_runpath(hrxdb hrxdb/bundled)
install(TARGETS hrxdb EXPORT hrxdb)
install(DIRECTORY libcore/include/hrxdb TYPE INCLUDE)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/hrxdb RENAME copyright)

# The public headers need no other library, so the exported target is the whole configuration.
set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/hrxdb)
install(EXPORT hrxdb NAMESPACE hrxdb:: FILE hrxdbConfig.cmake DESTINATION ${config_folder})
# A program for an earlier release compiles with this one, although the soname may differ.
write_basic_package_version_file(hrxdbConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/hrxdbConfigVersion.cmake DESTINATION ${config_folder})

file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(${CMAKE_CURRENT_LIST_DIR}/hrxdb.pc.in hrxdb.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/hrxdb.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# A host project that builds only its own targets must get the modules too.
if(NOT PROJECT_IS_TOP_LEVEL)
  get_property(modules GLOBAL PROPERTY HRXDB_MODULES)
  foreach(module IN LISTS modules)
    add_dependencies(hrxdb hrxdb_${module})
  endforeach()
endif()
