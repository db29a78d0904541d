# The GPU back end is one source, built into a module for each toolchain that is present:
# "cuda" by nvcc, and "hip" by ROCm. Only the kernels need those compilers.

set(HRXDB_CUDA AUTO CACHE STRING "Build the NVIDIA module: AUTO, ON or OFF")
set(HRXDB_HIP AUTO CACHE STRING "Build the AMD module: AUTO, ON or OFF")
set(HRXDB_CUDA_ARCHITECTURES "80;90a" CACHE STRING "NVIDIA chips to build for; the first also gives PTX")
set(HRXDB_HIP_ARCHITECTURES "" CACHE STRING "AMD chips to build for; by default this machine's, or gfx90a;gfx1030")

file(GLOB HRXDB_GPU_KERNELS CONFIGURE_DEPENDS
  ${PROJECT_SOURCE_DIR}/kernels/gpu/*.hip ${PROJECT_SOURCE_DIR}/kernels/gpu/vendor/*.hip)
file(GLOB HRXDB_GPU_HOST CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/libcore/backend/gpu/*.cpp)

# Adds the kernels to a module, each compiled by the command in ARGN. CMake's own HIP support does not
# find Debian's layout, and one way of doing it serves both vendors.
function(hrxdb_add_kernels module)
  foreach(source IN LISTS HRXDB_GPU_KERNELS)
    get_filename_component(name ${source} NAME_WE)
    set(object ${CMAKE_CURRENT_BINARY_DIR}/${module}-kernels/${name}.o)
    add_custom_command(OUTPUT ${object}
      COMMAND ${ARGN} -std=c++20 -O3 -I${PROJECT_SOURCE_DIR} -I${PROJECT_SOURCE_DIR}/libcore/include
        -MD -MF ${object}.d -c ${source} -o ${object}
      DEPENDS ${source} DEPFILE ${object}.d COMMENT "Building ${module} kernel ${name}" VERBATIM)
    target_sources(hrxdb_${module} PRIVATE ${object})
  endforeach()
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${module}-kernels)
endfunction()

function(hrxdb_skip_module option reason)
  if(NOT ${option} STREQUAL "AUTO")
    message(FATAL_ERROR "${option} is on, but ${reason}")
  endif()
  message(STATUS "${option}: not built, as ${reason}")
endfunction()

function(hrxdb_add_cuda_module)
  find_package(CUDAToolkit 12.0 QUIET)
  if(NOT CUDAToolkit_FOUND OR NOT CUDAToolkit_NVCC_EXECUTABLE)
    hrxdb_skip_module(HRXDB_CUDA "no CUDA toolkit of version 12.0 or newer was found")
    return()
  endif()
  list(GET HRXDB_CUDA_ARCHITECTURES 0 oldest)
  set(flags -gencode=arch=compute_${oldest},code=compute_${oldest})
  foreach(chip IN LISTS HRXDB_CUDA_ARCHITECTURES)
    list(APPEND flags -gencode=arch=compute_${chip},code=sm_${chip})
  endforeach()
  if(HRXDB_WERROR)
    list(APPEND flags -Werror=all-warnings)
  endif()

  hrxdb_add_module(cuda ${HRXDB_GPU_HOST})
  target_compile_definitions(hrxdb_cuda PRIVATE HRXDB_NVIDIA)
  target_link_libraries(hrxdb_cuda PRIVATE CUDA::cudart_static)
  hrxdb_add_kernels(cuda ${CUDAToolkit_NVCC_EXECUTABLE} -x cu -DHRXDB_NVIDIA ${flags}
    -fmad=false -Xcompiler=-fPIC,-fvisibility=hidden)
  message(STATUS "HRXDB_CUDA: building for ${HRXDB_CUDA_ARCHITECTURES}")
endfunction()

function(hrxdb_add_hip_module)
  set(roots $ENV{ROCM_PATH} /opt/rocm)
  find_program(HRXDB_HIPCC hipcc HINTS ${roots} PATH_SUFFIXES bin)
  find_path(HRXDB_HIP_INCLUDE hip/hip_runtime_api.h HINTS ${roots} PATH_SUFFIXES include)
  find_library(HRXDB_HIP_RUNTIME amdhip64 HINTS ${roots} PATH_SUFFIXES lib)
  find_path(HRXDB_ROCPRIM_INCLUDE rocprim/rocprim.hpp HINTS ${roots} PATH_SUFFIXES include)
  if(NOT HRXDB_HIPCC OR NOT HRXDB_HIP_INCLUDE OR NOT HRXDB_HIP_RUNTIME OR NOT HRXDB_ROCPRIM_INCLUDE)
    hrxdb_skip_module(HRXDB_HIP "hipcc, the HIP runtime and rocPRIM were not all found")
    return()
  endif()
  set(chips ${HRXDB_HIP_ARCHITECTURES})
  if(NOT chips)
    find_program(HRXDB_ROCM_AGENTS rocm_agent_enumerator HINTS ${roots} PATH_SUFFIXES bin)
    execute_process(COMMAND ${HRXDB_ROCM_AGENTS} OUTPUT_VARIABLE agents ERROR_QUIET)
    string(REGEX MATCHALL "gfx[1-9][0-9a-f]+" chips "${agents}")
    list(REMOVE_DUPLICATES chips)
  endif()
  if(NOT chips)
    set(chips gfx90a gfx1030)
  endif()
  list(TRANSFORM chips PREPEND --offload-arch= OUTPUT_VARIABLE flags)

  hrxdb_add_module(hip ${HRXDB_GPU_HOST})
  target_compile_definitions(hrxdb_hip PRIVATE __HIP_PLATFORM_AMD__)
  target_include_directories(hrxdb_hip SYSTEM PRIVATE ${HRXDB_HIP_INCLUDE})
  target_link_libraries(hrxdb_hip PRIVATE ${HRXDB_HIP_RUNTIME})
  target_link_options(hrxdb_hip PRIVATE LINKER:--no-undefined)
  set_target_properties(hrxdb_hip PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  # hipcc would hand the source to nvcc where it finds one and no AMD GPU.
  hrxdb_add_kernels(hip ${CMAKE_COMMAND} -E env HIP_PLATFORM=amd ${HRXDB_HIPCC} -x hip ${flags}
    -ffp-contract=off -fno-strict-aliasing -fPIC -fvisibility=hidden)
  message(STATUS "HRXDB_HIP: building for ${chips}")
endfunction()

if(HRXDB_CUDA)
  hrxdb_add_cuda_module()
endif()
if(HRXDB_HIP)
  hrxdb_add_hip_module()
endif()
