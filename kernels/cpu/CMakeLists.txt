hrxdb_add_layer(cpu_kernels bits_portable.cpp check_codes.cpp product_codes.cpp dispatch.cpp portable.cpp
  query_code.cpp sketch_encoder.cpp)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  target_sources(hrxdb_cpu_kernels PRIVATE avx2.cpp avx512.cpp bits_avx2.cpp bits_avx512.cpp)
  # GCC 12 warns of the undefined vectors that its own AVX-512 intrinsics pass on purpose.
  set_source_files_properties(avx512.cpp PROPERTIES
    COMPILE_OPTIONS "$<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized;-Wno-maybe-uninitialized>")
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  target_sources(hrxdb_cpu_kernels PRIVATE bits_neon.cpp neon.cpp)
endif()

# Sums stay in registers only if their loops are unrolled, and square roots and comparisons vectorise only
# if they need not set errno or trap. None of this changes a value.
target_compile_options(hrxdb_cpu_kernels PRIVATE -O3 -fno-math-errno -fno-trapping-math)

hrxdb_add_layer(cpu_primitives hash_index.cpp id_index.cpp predicate.cpp primitives.cpp sort.cpp)
