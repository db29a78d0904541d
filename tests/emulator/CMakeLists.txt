# The GPU back end, built for the host against the HIP of this folder. The modules are for tests only and are not
# installed. Only a few kernels differ between chips, so the modules share the objects of the rest.
set_source_files_properties(${HRXDB_GPU_KERNELS} PROPERTIES LANGUAGE CXX COMPILE_OPTIONS "-xc++")
set(kernels ${PROJECT_SOURCE_DIR}/kernels/gpu)
set(tiles ${kernels}/scan_tiles.hip ${kernels}/scan_cells.hip ${kernels}/scan_documents.hip)
set(by_family ${kernels}/assign.hip ${kernels}/prepare.hip ${kernels}/scan_rows.hip)
set(common ${HRXDB_GPU_KERNELS})
list(REMOVE_ITEM common ${tiles} ${by_family})

add_library(hrxdb_emulator_settings INTERFACE)
target_include_directories(hrxdb_emulator_settings INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(hrxdb_emulator_settings INTERFACE HRXDB_EMULATOR)
target_compile_options(hrxdb_emulator_settings INTERFACE -O2 -fno-strict-aliasing -Wno-unknown-pragmas -Wno-psabi)

function(hrxdb_add_emulated name)
  add_library(${name} OBJECT ${ARGN})
  target_link_libraries(${name} PRIVATE hrxdb_settings hrxdb_emulator_settings)
endfunction()

hrxdb_add_emulated(hrxdb_emulated calls.cpp fibers.cpp memory.cpp runtime.cpp ${HRXDB_GPU_HOST} ${common})
hrxdb_add_emulated(hrxdb_emulated_gfx11 ${by_family})
target_compile_definitions(hrxdb_emulated_gfx11 PRIVATE __GFX11__)
hrxdb_add_emulated(hrxdb_emulated_gfx90a ${by_family})
target_compile_definitions(hrxdb_emulated_gfx90a PRIVATE __gfx90a__)

# FAMILY is gfx90a for the chip that flushes subnormals, and gfx11 for the others. ARGN are the compiler's macros.
function(hrxdb_add_emulator name chip family lanes rocm)
  hrxdb_add_module(${name} NO_INSTALL chip.cpp ${tiles})
  target_link_libraries(hrxdb_${name} PRIVATE hrxdb_emulated hrxdb_emulated_${family} hrxdb_emulator_settings)
  target_compile_definitions(hrxdb_${name} PRIVATE
    HRXDB_CHIP="${chip}" HRXDB_WAVE_LANES=${lanes} HRXDB_ROCM=${rocm} ${ARGN})
endfunction()

# The first two run the whole conformance suite. The others are there for their matrix cores.
hrxdb_add_emulator(emulator32 gfx1151 gfx11 32 6 __GFX11__)
hrxdb_add_emulator(emulator64 gfx90a:sramecc+:xnack- gfx90a 64 7 __gfx90a__)
hrxdb_add_emulator(emulator1201 gfx1201 gfx11 32 7 __GFX12__ __gfx1201__)
hrxdb_add_emulator(emulator942 gfx942:sramecc+:xnack- gfx11 64 6 __gfx942__)
hrxdb_add_emulator(emulator950 gfx950:sramecc+:xnack- gfx11 64 7 __gfx950__)
