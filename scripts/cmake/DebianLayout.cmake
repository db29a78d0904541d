# Where Debian differs from an ordinary installation. cpack runs this on the files that it is about to pack.

set(data_in_package ${CPACK_PACKAGING_INSTALL_PREFIX}/${CPACK_HRXDB_DATA_DIR})
set(data ${CPACK_TEMPORARY_DIRECTORY}/hrxdb${data_in_package})

if(EXISTS ${data}/zsh/site-functions)
  file(RENAME ${data}/zsh/site-functions ${data}/zsh/vendor-completions)
endif()

file(GLOB pages ${data}/man/man?/*)
if(pages)
  execute_process(COMMAND gzip -9n ${pages} COMMAND_ERROR_IS_FATAL ANY)
endif()

foreach(package IN LISTS CPACK_COMPONENTS_ALL)
  file(COPY ${data}/doc/hrxdb/copyright
    DESTINATION ${CPACK_TEMPORARY_DIRECTORY}/${package}${data_in_package}/doc/${package})
endforeach()
