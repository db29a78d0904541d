# cpack reads this once for each kind of package.

if(CPACK_GENERATOR STREQUAL "DEB")
  set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/DebianLayout.cmake)
else()
  # The tarballs all unpack into one folder, and the first of them holds the bundled libraries.
  set(CPACK_COMPONENT_INCLUDE_TOPLEVEL_DIRECTORY ON)
  list(APPEND CPACK_COMPONENTS_ALL bundled)
  set(CPACK_COMPONENT_HRXDB_GROUP hrxdb)
  set(CPACK_COMPONENT_BUNDLED_GROUP hrxdb)
endif()
