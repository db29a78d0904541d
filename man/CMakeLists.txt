install(DIRECTORY examples DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/hrxdb)

# NAME.SECTION.md becomes share/man/manSECTION/NAME.SECTION, where man finds it once bin/ is on PATH.
find_program(LOWDOWN lowdown)
if(NOT LOWDOWN)
  message(STATUS "No man pages: lowdown was not found")
  return()
endif()

set(converter ${PROJECT_SOURCE_DIR}/scripts/cmake/ManPage.cmake)
file(GLOB sources CONFIGURE_DEPENDS *.[1-8].md)
foreach(source IN LISTS sources)
  string(REGEX REPLACE ".*/(.*\\.([1-8]))\\.md" "man\\2/\\1" name ${source})
  set(page ${PROJECT_BINARY_DIR}/share/man/${name})
  add_custom_command(OUTPUT ${page} DEPENDS ${source} ${converter} VERBATIM
    COMMAND ${CMAKE_COMMAND} -DLOWDOWN=${LOWDOWN} -DVERSION=${PROJECT_VERSION}
      -DSOURCE=${source} -DPAGE=${page} -P ${converter})
  list(APPEND pages ${page})
  cmake_path(GET name PARENT_PATH section)
  install(FILES ${page} DESTINATION ${CMAKE_INSTALL_MANDIR}/${section})
endforeach()
add_custom_target(hrxdb_man ALL DEPENDS ${pages})
