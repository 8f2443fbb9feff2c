# Compiler and linker options, and the layout of the build tree.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
include(CheckPIESupported)
check_pie_supported(LANGUAGES C CXX)

include_directories("${PROJECT_SOURCE_DIR}")

set(host_options -Wall -Wextra -Wshadow -Wformat=2 -Wno-missing-field-initializers
                 -fstack-protector-strong -fstack-clash-protection)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  list(APPEND host_options -fcf-protection)
elseif(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  list(APPEND host_options -mbranch-protection=standard)
endif()
set(HASHGROVE_PLAIN_OPTIONS ${host_options} -U_FORTIFY_SOURCE $<$<NOT:$<CONFIG:Debug>>:-D_FORTIFY_SOURCE=2>)
if(HASHGROVE_SANITIZE)
  list(APPEND host_options -fsanitize=${HASHGROVE_SANITIZE} -fno-sanitize-recover=all -O1 -g1
                           -fno-omit-frame-pointer -DHASHGROVE_INSTRUMENTED)
  add_link_options(-fsanitize=${HASHGROVE_SANITIZE})
else()
  set(host_options ${HASHGROVE_PLAIN_OPTIONS})
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:${host_options}>")
add_link_options(LINKER:-z,relro,-z,now,-z,noexecstack)

# The build tree has the installation's layout, so that each part finds the others in both.
file(RELATIVE_PATH HASHGROVE_LIB "${CMAKE_INSTALL_PREFIX}" "${CMAKE_INSTALL_FULL_LIBDIR}")
file(RELATIVE_PATH HASHGROVE_BIN "${CMAKE_INSTALL_PREFIX}" "${CMAKE_INSTALL_FULL_BINDIR}")

# A folder has one subject, so its sources are built together. Folders count from the top level.
function(hashgrove_sources result)
  list(TRANSFORM ARGN REPLACE ".+" "${PROJECT_SOURCE_DIR}/\\0/*.cpp")
  file(GLOB files CONFIGURE_DEPENDS ${ARGN})
  set(${result} ${files} PARENT_SCOPE)
endfunction()

function(hashgrove_place target folder component)
  set_target_properties(${target} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/${folder}"
    RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/${folder}")
  install(TARGETS ${target} ${ARGN}
    RUNTIME DESTINATION "${folder}" COMPONENT ${component}
    LIBRARY DESTINATION "${folder}" COMPONENT ${component} NAMELINK_COMPONENT dev)
endfunction()

# Exports only `symbols`. The code stays mapped, because exit and fork handlers point into it.
function(hashgrove_export target symbols)
  set(script "${CMAKE_CURRENT_BINARY_DIR}/${target}.map")
  file(CONFIGURE OUTPUT "${script}" CONTENT "{ global: ${symbols}; local: *; };\n")
  target_link_options(${target} PRIVATE "LINKER:--version-script=${script}" LINKER:-z,nodelete)
endfunction()
