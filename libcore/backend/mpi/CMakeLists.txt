set(MPI_CXX_SKIP_MPICXX ON)  # Only the C interface is used.
find_package(MPI QUIET COMPONENTS CXX)
if(MPI_FOUND)
  hrxdb_add_module(mpi module.cpp)
  target_link_libraries(hrxdb_mpi PRIVATE MPI::MPI_CXX)
else()
  message(STATUS "No MPI module: no MPI library was found")
endif()
