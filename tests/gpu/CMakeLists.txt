# Programs for the vendors' own compilers. tests/cli/test_gpu_programs.py runs them where there is a GPU.
file(GLOB sources CONFIGURE_DEPENDS *.hip ${PROJECT_SOURCE_DIR}/man/examples/*.hip)
foreach(source IN LISTS sources)
  hrxdb_add_gpu_program(${source})
endforeach()
