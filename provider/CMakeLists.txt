hashgrove_sources(sources provider/base provider/config provider/keys provider/store provider/wire
                  provider/engine provider/signing)
list(FILTER sources EXCLUDE REGEX "/location.cpp$")
add_library(hashgrove_runtime STATIC ${sources})
# The first sets a macro for OpenSSL's headers, and the tests replace the others.
set_source_files_properties(keys/key_id.cpp engine/job_preparer.cpp engine/primitives.cpp
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_definitions(hashgrove_runtime PUBLIC HASHGROVE_VERSION="${PROJECT_VERSION}")
target_link_libraries(hashgrove_runtime PUBLIC OpenSSL::Crypto nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})

# Links the runtime into a binary that lies in `folder`, and tells it the way to the libraries.
function(hashgrove_link_runtime target folder cpu_library)
  file(RELATIVE_PATH way "/prefix/${folder}" "/prefix/${HASHGROVE_LIB}")
  target_sources(${target} PRIVATE "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/config/location.cpp")
  set_property(TARGET ${target} APPEND PROPERTY COMPILE_DEFINITIONS HASHGROVE_LIBRARY_FOLDER="${way}")
  target_link_libraries(${target} PRIVATE hashgrove_runtime ${cpu_library})
  # An OpenSSL outside the system's folders must be found after the installation too.
  set_target_properties(${target} PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
endfunction()

# Early, because it is slow to compile, and Ninja keeps this order.
if(HASHGROVE_COMMAND)
  # As one unit these compile sooner. Their libraries below are built only for the tests.
  hashgrove_sources(sources provider/cli provider/cli/* provider/etcd provider/service)
  add_executable(hashgrove_command ${sources})
  find_package(OpenSSL REQUIRED COMPONENTS SSL)
  target_link_libraries(hashgrove_command PRIVATE OpenSSL::SSL)
  set_target_properties(hashgrove_command PROPERTIES OUTPUT_NAME hashgrove)
  target_link_libraries(hashgrove_command PRIVATE hashgrove_api)
  hashgrove_link_runtime(hashgrove_command "${HASHGROVE_BIN}" hashgrove_cpu)
  hashgrove_place(hashgrove_command "${HASHGROVE_BIN}" runtime)
endif()

hashgrove_sources(sources provider/api)
add_library(hashgrove_api OBJECT ${sources})
target_link_libraries(hashgrove_api PUBLIC hashgrove_runtime)

hashgrove_sources(sources provider/etcd)
add_library(hashgrove_etcd STATIC EXCLUDE_FROM_ALL ${sources})
target_link_libraries(hashgrove_etcd PUBLIC hashgrove_runtime)

hashgrove_sources(sources provider/service)
add_library(hashgrove_service STATIC EXCLUDE_FROM_ALL ${sources})
target_link_libraries(hashgrove_service PUBLIC hashgrove_runtime)

hashgrove_sources(sources provider/openssl)
add_library(hashgrove_openssl OBJECT ${sources})
target_link_libraries(hashgrove_openssl PUBLIC hashgrove_runtime)

add_library(hashgrove_provider MODULE)
set_target_properties(hashgrove_provider PROPERTIES PREFIX "" OUTPUT_NAME hashgrove)
target_link_libraries(hashgrove_provider PRIVATE hashgrove_openssl)
hashgrove_link_runtime(hashgrove_provider "${HASHGROVE_LIB}/ossl-modules" hashgrove_cpu)
hashgrove_export(hashgrove_provider OSSL_provider_init)
# Every program on OpenSSL loads the provider, and binding libstdc++'s symbols would double the cost
# of its start.
if(NOT HASHGROVE_SANITIZE)
  target_link_options(hashgrove_provider PRIVATE -static-libstdc++ LINKER:--gc-sections)
endif()
hashgrove_place(hashgrove_provider "${HASHGROVE_LIB}/ossl-modules" runtime)

# The same with the shared libstdc++, for the tests that replace its allocator.
if(BUILD_TESTING)
  add_library(dynamic-provider MODULE)
  set_target_properties(dynamic-provider PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/test")
  target_link_libraries(dynamic-provider PRIVATE hashgrove_openssl)
  hashgrove_link_runtime(dynamic-provider test hashgrove_cpu)
  hashgrove_export(dynamic-provider OSSL_provider_init)
endif()

add_library(hashgrove SHARED)
set_target_properties(hashgrove PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
target_link_libraries(hashgrove PRIVATE hashgrove_api)
target_include_directories(hashgrove INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
                                               $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/api>)
hashgrove_link_runtime(hashgrove "${HASHGROVE_LIB}" hashgrove_cpu)
hashgrove_export(hashgrove "hashgrove_*")
hashgrove_place(hashgrove "${HASHGROVE_LIB}" runtime EXPORT hashgrove)

add_subdirectory(nginx)
