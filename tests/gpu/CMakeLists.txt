# Programs for the vendors' own compilers. Where there is a GPU, tests/cli/test_gpu_programs.py and
# scripts/release-check run them.
file(GLOB sources CONFIGURE_DEPENDS *.hip ${PROJECT_SOURCE_DIR}/man/examples/*.hip)
foreach(source IN LISTS sources)
  hrxdb_add_gpu_program(${source})
endforeach()
