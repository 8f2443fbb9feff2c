set(cuda_options -Xcompiler=-fvisibility=hidden,-fstack-protector-strong -Xfatbin=-compress-all)

# One object for each suite, so that they compile in parallel.
add_library(hashgrove_kernels STATIC device/hash_loop.cu)
target_compile_options(hashgrove_kernels PRIVATE ${cuda_options})
target_include_directories(hashgrove_kernels SYSTEM PUBLIC ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
foreach(suite RANGE 5)
  add_library(hashgrove_suite_${suite} OBJECT device/suite_kernels.cu)
  target_compile_definitions(hashgrove_suite_${suite} PRIVATE HASHGROVE_SUITE=${suite})
  target_compile_options(hashgrove_suite_${suite} PRIVATE ${cuda_options})
  target_sources(hashgrove_kernels PRIVATE $<TARGET_OBJECTS:hashgrove_suite_${suite}>)
endforeach()

# A function, because the tests build a second copy with their hooks.
function(hashgrove_cuda_module name)
  hashgrove_sources(sources kernels/host)
  add_library(${name} MODULE ${sources} "${PROJECT_SOURCE_DIR}/cpu/core/contract/self_test.cpp")
  target_link_libraries(${name} PRIVATE hashgrove_kernels Threads::Threads ${CMAKE_DL_LIBS})
  set_target_properties(${name} PROPERTIES PREFIX "")
endfunction()

hashgrove_cuda_module(hashgrove-cuda)
hashgrove_export(hashgrove-cuda hashgrove_gpu_module)
hashgrove_place(hashgrove-cuda "${HASHGROVE_LIB}/hashgrove" cuda)
