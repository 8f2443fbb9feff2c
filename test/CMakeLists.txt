if(HASHGROVE_FUZZ)
  add_subdirectory(fuzz)
endif()

if(CMAKE_CROSSCOMPILING AND EXISTS /usr/src/googletest)
  set(BUILD_GMOCK OFF)
  set(INSTALL_GTEST OFF)
  add_subdirectory(/usr/src/googletest googletest EXCLUDE_FROM_ALL)
else()
  find_package(GTest 1.12)
  if(NOT GTest_FOUND)
    message(STATUS "Building without the tests, which need GoogleTest 1.12")
    return()
  endif()
endif()

# The tests' own code is not hot, and it compiles in half the time like this.
set(test_options -O0 -U_FORTIFY_SOURCE)

hashgrove_sources(sources test/cpp/support)
add_library(test_support STATIC ${sources})
target_compile_definitions(test_support PRIVATE HG_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_compile_options(test_support PRIVATE ${test_options})
target_link_libraries(test_support PUBLIC hashgrove_service GTest::gtest_main)

# The program NAME_tests is made of the folder cpp/NAME.
function(hashgrove_test folder cpu_library)
  set(name ${folder}_tests)
  hashgrove_sources(sources test/cpp/${folder})
  add_executable(${name} ${sources} ${ARGN})
  target_compile_options(${name} PRIVATE ${test_options})
  target_link_libraries(${name} PRIVATE test_support hashgrove_service)
  hashgrove_link_runtime(${name} test ${cpu_library})
  add_test(NAME ${name} COMMAND ${name})
endfunction()

hashgrove_test(backend hashgrove_cpu)
if(CMAKE_CROSSCOMPILING)
  return()
endif()

# The CUDA module's host code, on a stand-in for the device and the toolkit.
hashgrove_sources(sources kernels/host kernels/tall test/cpp/stand_in)
add_library(stand-in-gpu MODULE ${sources})
set_target_properties(stand-in-gpu PROPERTIES PREFIX "")
target_include_directories(stand-in-gpu PRIVATE cpp/stand_in)
target_compile_options(stand-in-gpu PRIVATE -O1)
target_link_libraries(stand-in-gpu PRIVATE hashgrove_cpu)

hashgrove_test(runtime hashgrove_cpu)
target_link_libraries(runtime_tests PRIVATE hashgrove_api)
add_dependencies(runtime_tests stand-in-gpu)
# The model of the store stops its changes at these.
target_link_options(runtime_tests PRIVATE LINKER:--wrap=fsync,--wrap=fdatasync)

hashgrove_test(provider hashgrove_cpu)
add_dependencies(provider_tests hashgrove_provider)

if(HASHGROVE_SANITIZE)
  return()
endif()

find_package(OpenSSL REQUIRED COMPONENTS SSL)
add_executable(tls_load cpp/tls_load.cpp)
target_link_libraries(tls_load PRIVATE OpenSSL::SSL Threads::Threads)

hashgrove_test(scarcity hashgrove_cpu)
set_target_properties(scarcity_tests PROPERTIES ENABLE_EXPORTS ON)

# A second build of the code that holds hooks: injected faults, and marks for Valgrind.
find_path(VALGRIND_INCLUDE_DIR valgrind/memcheck.h)
if(VALGRIND_INCLUDE_DIR)
  include_directories(SYSTEM "${VALGRIND_INCLUDE_DIR}")
  hashgrove_cpu_library(hooked_cpu)
  target_compile_definitions(hooked_cpu PUBLIC HASHGROVE_TEST_HOOKS)
  add_library(hooked_message OBJECT ../provider/engine/job_preparer.cpp ../provider/engine/primitives.cpp)
  target_link_libraries(hooked_message PRIVATE hashgrove_runtime hooked_cpu)
  hashgrove_test(hooked hooked_cpu $<TARGET_OBJECTS:hooked_message>)
  if(TARGET hashgrove-cuda)
    hashgrove_cuda_module(hooked-cuda)
    target_sources(hooked-cuda PRIVATE cpp/gpu_hooks.cpp)
    target_compile_definitions(hooked-cuda PRIVATE HASHGROVE_TEST_HOOKS)
  endif()
endif()
