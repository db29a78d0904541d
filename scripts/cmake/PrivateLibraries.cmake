# A process loads only one library of each soname. So a Python package that brought Arrow under its usual name
# would take the place of pyarrow's own build, or the other way round, depending on the order of the imports.

# hrxdb_make_private(LIST) copies the libraries in the variable LIST under names of our own, and lists those.
function(hrxdb_make_private list)
  find_program(HRXDB_PATCHELF patchelf REQUIRED NO_CACHE)
  list(TRANSFORM ${list} REPLACE ".*/lib" "" OUTPUT_VARIABLE names)
  foreach(name IN LISTS names)
    list(APPEND renames --replace-needed lib${name} libhrxdb-${name})
  endforeach()
  foreach(library name IN ZIP_LISTS ${list} names)
    set(copy ${CMAKE_CURRENT_BINARY_DIR}/libhrxdb-${name})
    execute_process(COMMAND ${CMAKE_STRIP} -o ${copy} ${library} COMMAND_ERROR_IS_FATAL ANY)
    execute_process(COMMAND ${HRXDB_PATCHELF} --set-soname libhrxdb-${name} ${copy} COMMAND_ERROR_IS_FATAL ANY)
    execute_process(COMMAND ${HRXDB_PATCHELF} ${renames} ${copy} COMMAND_ERROR_IS_FATAL ANY)
    list(APPEND copies ${copy})
  endforeach()
  set(${list} ${copies} PARENT_SCOPE)
endfunction()
