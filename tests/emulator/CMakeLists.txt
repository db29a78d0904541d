# The GPU back end, built for the host against the HIP of this folder. emulator32 stands for a gfx11 and
# emulator64 for a gfx90a. The modules are for tests only and are not installed.
set_source_files_properties(${HRXDB_GPU_KERNELS} PROPERTIES LANGUAGE CXX COMPILE_OPTIONS "-xc++")

add_library(hrxdb_emulated OBJECT fibers.cpp ${HRXDB_GPU_HOST})
target_include_directories(hrxdb_emulated PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(hrxdb_emulated PUBLIC HRXDB_EMULATOR)
target_compile_options(hrxdb_emulated PUBLIC -O2 -fno-strict-aliasing -Wno-unknown-pragmas -Wno-psabi)
target_link_libraries(hrxdb_emulated PRIVATE hrxdb_settings)

function(hrxdb_add_emulator lanes chip_macro)
  hrxdb_add_module(emulator${lanes} NO_INSTALL runtime.cpp ${HRXDB_GPU_KERNELS})
  target_link_libraries(hrxdb_emulator${lanes} PRIVATE hrxdb_emulated)
  target_compile_definitions(hrxdb_emulator${lanes} PRIVATE HRXDB_WAVE_LANES=${lanes} ${chip_macro})
endfunction()

hrxdb_add_emulator(32 __GFX11__)
hrxdb_add_emulator(64 __gfx90a__)
