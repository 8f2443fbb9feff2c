# Only these files are compiled for particular instructions, and none runs before a CPU check.
add_library(hashgrove_lanes OBJECT)
set_target_properties(hashgrove_lanes PROPERTIES UNITY_BUILD OFF)
function(hashgrove_instruction_set file options)
  target_sources(hashgrove_lanes PRIVATE lanes/${file} tall/lanes/${file})
  set_source_files_properties(lanes/${file} tall/lanes/${file} PROPERTIES COMPILE_OPTIONS "${options}")
endfunction()

hashgrove_instruction_set(portable.cpp "")
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  hashgrove_instruction_set(x86/avx2.cpp "-mavx2;-mbmi;-mbmi2")
  hashgrove_instruction_set(x86/avx512.cpp "-mavx512f;-mbmi;-mbmi2")
  hashgrove_instruction_set(x86/sha_ni.cpp "-msha;-msse4.1")
  target_sources(hashgrove_lanes PRIVATE lanes/x86/bmi.cpp)
  set_source_files_properties(lanes/x86/bmi.cpp PROPERTIES COMPILE_OPTIONS "-mbmi;-mbmi2")
elseif(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  hashgrove_instruction_set(arm/neon.cpp "")
  hashgrove_instruction_set(arm/sha2.cpp -march=armv8-a+crypto)
  hashgrove_instruction_set(arm/sha3.cpp -march=armv8.2-a+sha3)
endif()
if(HASHGROVE_SANITIZE STREQUAL thread)
  # The kernels share nothing between threads, and watching them makes the tests far slower.
  set_target_properties(hashgrove_lanes PROPERTIES COMPILE_OPTIONS "${HASHGROVE_PLAIN_OPTIONS}")
endif()
if(HASHGROVE_SANITIZE MATCHES undefined)
  # These checks treble the time to compile. The portable kernels have them, for the same templates.
  target_compile_options(hashgrove_lanes PRIVATE -fno-sanitize=undefined)
  set_source_files_properties(lanes/portable.cpp tall/lanes/portable.cpp PROPERTIES
                              COMPILE_OPTIONS "-fsanitize=undefined;-fno-sanitize-recover=all")
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # The rounds order their sums for a short critical path, which reassociation would undo.
  target_compile_options(hashgrove_lanes PRIVATE -fno-tree-reassoc)
  # Room for HG_LATE_INLINE. The search for vectors is slow, and the rounds have none to find.
  target_compile_options(hashgrove_lanes PRIVATE -fno-tree-slp-vectorize)
  if(NOT HASHGROVE_SANITIZE)
    target_compile_options(hashgrove_lanes PRIVATE --param=max-inline-insns-single=50000
      --param=large-function-insns=500000 --param=large-unit-insns=5000000 --param=large-stack-frame=100000)
  endif()
endif()

# A function, because the tests build a second copy with their hooks.
function(hashgrove_cpu_library name)
  hashgrove_sources(sources cpu cpu/core/contract cpu/threads cpu/slh_dsa cpu/tall cpu/stateful)
  list(APPEND sources "${PROJECT_SOURCE_DIR}/cpu/lanes/isa.cpp")
  add_library(${name} STATIC ${sources} $<TARGET_OBJECTS:hashgrove_lanes>)
  target_link_libraries(${name} PUBLIC Threads::Threads)
endfunction()

hashgrove_cpu_library(hashgrove_cpu)
