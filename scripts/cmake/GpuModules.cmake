# The GPU back end is one source, built into a module for each toolchain that is present:
# "cuda" by nvcc, and "hip" by ROCm. Only the kernels need those compilers.

include(Rocm)

set(HRXDB_CUDA AUTO CACHE STRING "Build the NVIDIA module: AUTO, ON or OFF")
set(HRXDB_HIP AUTO CACHE STRING "Build the AMD module: AUTO, ON or OFF")
set(HRXDB_CUDA_ARCHITECTURES "80;90a" CACHE STRING "NVIDIA chips to build for; the first also gives PTX")
set(HRXDB_HIP_ARCHITECTURES "" CACHE STRING "AMD chips to build for; by default this machine's, or gfx90a;gfx1030")

file(GLOB HRXDB_GPU_KERNELS CONFIGURE_DEPENDS
  ${PROJECT_SOURCE_DIR}/kernels/gpu/*.hip ${PROJECT_SOURCE_DIR}/kernels/gpu/vendor/*.hip)
file(GLOB HRXDB_GPU_HOST CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/libcore/backend/gpu/*.cpp)

# Adds HIP sources to a target, compiled for the module's vendor. CMake's own HIP support does not find Debian's
# layout, and one way of doing it serves both vendors.
function(hrxdb_add_hip_sources target module)
  get_target_property(compiler hrxdb_${module} HRXDB_COMPILER)
  foreach(source IN LISTS ARGN)
    get_filename_component(name ${source} NAME_WE)
    set(object ${CMAKE_CURRENT_BINARY_DIR}/${module}-kernels/${name}.o)
    add_custom_command(OUTPUT ${object}
      COMMAND ${compiler} -std=c++20 -O3 -I${PROJECT_SOURCE_DIR} -I${PROJECT_SOURCE_DIR}/libcore/include
        -MD -MF ${object}.d -c ${source} -o ${object}
      DEPENDS ${source} DEPFILE ${object}.d COMMENT "Building ${name} for ${module}" VERBATIM)
    target_sources(${target} PRIVATE ${object})
  endforeach()
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${module}-kernels)
  get_target_property(runtime hrxdb_${module} HRXDB_RUNTIME)
  target_link_libraries(${target} PRIVATE ${runtime})
endfunction()

# ARGN is the command that compiles for the module's vendor.
function(hrxdb_add_kernels module runtime)
  set_target_properties(hrxdb_${module} PROPERTIES HRXDB_COMPILER "${ARGN}" HRXDB_RUNTIME ${runtime})
  hrxdb_add_hip_sources(hrxdb_${module} ${module} ${HRXDB_GPU_KERNELS})
endfunction()

# Makes programs/MODULE/NAME from a source that uses only the public API, for each GPU module that is built.
function(hrxdb_add_gpu_program source)
  get_filename_component(name ${source} NAME_WE)
  foreach(module cuda hip)
    if(TARGET hrxdb_${module})
      add_executable(${name}-${module})
      hrxdb_add_hip_sources(${name}-${module} ${module} ${source})
      target_link_libraries(${name}-${module} PRIVATE hrxdb)
      set_target_properties(${name}-${module} PROPERTIES LINKER_LANGUAGE CXX
        OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/programs/${module})
    endif()
  endforeach()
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
  hrxdb_add_kernels(cuda CUDA::cudart_static ${CUDAToolkit_NVCC_EXECUTABLE} -x cu -DHRXDB_NVIDIA ${flags}
    -fmad=false -Xcompiler=-fPIC,-fvisibility=hidden)
  message(STATUS "HRXDB_CUDA: building for ${HRXDB_CUDA_ARCHITECTURES}")
endfunction()

function(hrxdb_add_hip_module)
  hrxdb_find_rocm()
  if(NOT HRXDB_HIPCC OR NOT HRXDB_HIP_INCLUDE OR NOT HRXDB_HIP_RUNTIME OR NOT HRXDB_ROCPRIM_INCLUDE)
    hrxdb_skip_module(HRXDB_HIP "hipcc, the HIP runtime and rocPRIM were not all found in one ROCm")
    return()
  endif()
  set(chips ${HRXDB_HIP_ARCHITECTURES})
  if(NOT chips)
    execute_process(COMMAND ${HRXDB_ROCM_AGENTS} OUTPUT_VARIABLE agents ERROR_QUIET)
    string(REGEX MATCHALL "gfx[1-9][0-9a-f]+" chips "${agents}")
    list(REMOVE_DUPLICATES chips)
  endif()
  if(NOT chips)
    set(chips gfx90a gfx1030)
  endif()
  list(TRANSFORM chips PREPEND --offload-arch= OUTPUT_VARIABLE flags)
  # hipcc would look in its own folder only after /usr/include, where the distribution may have an older HIP.
  foreach(folder ${HRXDB_HIP_INCLUDE} ${HRXDB_ROCPRIM_INCLUDE})
    if(NOT folder IN_LIST CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES)
      list(APPEND flags -isystem${folder})
    endif()
  endforeach()

  hrxdb_add_module(hip ${HRXDB_GPU_HOST})
  target_compile_definitions(hrxdb_hip PRIVATE __HIP_PLATFORM_AMD__)
  target_include_directories(hrxdb_hip SYSTEM PRIVATE ${HRXDB_HIP_INCLUDE})
  target_link_options(hrxdb_hip PRIVATE LINKER:--no-undefined)
  # hipcc would hand the source to nvcc where it finds one and no AMD GPU.
  hrxdb_add_kernels(hip ${HRXDB_HIP_RUNTIME} ${CMAKE_COMMAND} -E env HIP_PLATFORM=amd ${HRXDB_HIPCC} -x hip ${flags}
    -ffp-contract=off -fno-strict-aliasing -fPIC -fvisibility=hidden)
  message(STATUS "HRXDB_HIP: building for ${chips}")
endfunction()

if(HRXDB_CUDA)
  hrxdb_add_cuda_module()
endif()
if(HRXDB_HIP)
  hrxdb_add_hip_module()
endif()
