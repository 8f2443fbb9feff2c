# The wheel's native part: the C library, and the CUDA back end where there is nvcc.
cmake_minimum_required(VERSION 3.22)
project(hashgrove_wheel LANGUAGES C CXX)

set(HASHGROVE_COMMAND OFF CACHE BOOL "")
set(HASHGROVE_NGINX_SOURCE "" CACHE PATH "")
set(BUILD_TESTING OFF CACHE BOOL "")
add_subdirectory(../.. core EXCLUDE_FROM_ALL)

# A wheel holds no links, so the library goes in under one name.
add_custom_target(wheel ALL)
add_dependencies(wheel hashgrove)
install(FILES $<TARGET_FILE:hashgrove> DESTINATION hashgrove/lib RENAME libhashgrove.so)
if(TARGET hashgrove-cuda)
  add_dependencies(wheel hashgrove-cuda)
  install(FILES $<TARGET_FILE:hashgrove-cuda> DESTINATION hashgrove/lib/hashgrove)
endif()
