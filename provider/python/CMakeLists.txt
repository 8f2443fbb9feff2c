# The wheel's native part: the C library, its binding, and the CUDA back end where there is nvcc.
cmake_minimum_required(VERSION 3.22)
project(hashgrove_wheel LANGUAGES C CXX)

set(HASHGROVE_COMMAND OFF CACHE BOOL "")
set(HASHGROVE_NGINX_SOURCE "" CACHE PATH "")
set(BUILD_TESTING OFF CACHE BOOL "")
add_subdirectory(../.. core EXCLUDE_FROM_ALL)

# cffi keeps to Python's stable ABI.
find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
add_custom_command(OUTPUT _native.c DEPENDS write_binding.py ../api/hashgrove.h VERBATIM
                   COMMAND Python::Interpreter "${CMAKE_CURRENT_SOURCE_DIR}/write_binding.py" _native.c)
Python_add_library(_native MODULE _native.c)
target_link_libraries(_native PRIVATE hashgrove)
# The old kind of path comes before LD_LIBRARY_PATH, which may lead to another release's library.
target_link_options(_native PRIVATE LINKER:-z,relro,-z,now,--disable-new-dtags)
set_target_properties(_native PROPERTIES INSTALL_RPATH "$ORIGIN/lib")
install(TARGETS _native DESTINATION hashgrove)

# A wheel holds no links, so the library goes in under one name.
install(FILES $<TARGET_FILE:hashgrove> DESTINATION hashgrove/lib RENAME $<TARGET_SONAME_FILE_NAME:hashgrove>)
if(TARGET hashgrove-cuda)
  add_dependencies(_native hashgrove-cuda)
  install(FILES $<TARGET_FILE:hashgrove-cuda> DESTINATION hashgrove/lib/hashgrove)
endif()
