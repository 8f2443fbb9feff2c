add_library(hashgrove_runtime STATIC
  runtime/algorithm.cpp runtime/batch.cpp runtime/config_file.cpp runtime/double_check.cpp
  runtime/engine.cpp runtime/error.cpp runtime/gpu_launcher.cpp runtime/installation.cpp
  runtime/message.cpp runtime/profile.cpp runtime/protocol.cpp runtime/runtime.cpp
  runtime/service_client.cpp runtime/settings.cpp runtime/signature_buffers.cpp)
target_compile_definitions(hashgrove_runtime PUBLIC HASHGROVE_VERSION="${PROJECT_VERSION}")
target_link_libraries(hashgrove_runtime PUBLIC OpenSSL::Crypto nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})

add_library(hashgrove_api OBJECT runtime/c_api.cpp)
target_link_libraries(hashgrove_api PUBLIC hashgrove_runtime)

add_library(hashgrove_service STATIC service/metrics.cpp service/order.cpp service/server.cpp service/session.cpp)
target_link_libraries(hashgrove_service PUBLIC hashgrove_runtime)

add_library(hashgrove_openssl OBJECT
  openssl/async_wait.cpp openssl/decoder.cpp openssl/encoder.cpp openssl/key.cpp
  openssl/key_format.cpp openssl/keymgmt.cpp openssl/provider.cpp openssl/provider_context.cpp
  openssl/signature.cpp openssl/signer.cpp openssl/tls_schemes.cpp)
target_link_libraries(hashgrove_openssl PUBLIC hashgrove_runtime)

# Links the runtime into a binary that lies in `folder`, and tells it the way to the libraries.
function(hashgrove_link_runtime target folder cpu_library)
  file(RELATIVE_PATH way "/prefix/${folder}" "/prefix/${HASHGROVE_LIB}")
  target_sources(${target} PRIVATE "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/runtime/location.cpp")
  set_property(TARGET ${target} APPEND PROPERTY COMPILE_DEFINITIONS HASHGROVE_LIBRARY_FOLDER="${way}")
  target_link_libraries(${target} PRIVATE hashgrove_runtime ${cpu_library})
endfunction()

add_library(hashgrove_provider MODULE)
set_target_properties(hashgrove_provider PROPERTIES PREFIX "" OUTPUT_NAME hashgrove)
target_link_libraries(hashgrove_provider PRIVATE hashgrove_openssl)
hashgrove_link_runtime(hashgrove_provider "${HASHGROVE_LIB}/ossl-modules" hashgrove_cpu)
hashgrove_export(hashgrove_provider OSSL_provider_init)
hashgrove_place(hashgrove_provider "${HASHGROVE_LIB}/ossl-modules" runtime)

add_library(hashgrove SHARED)
set_target_properties(hashgrove PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
target_link_libraries(hashgrove PRIVATE hashgrove_api)
target_include_directories(hashgrove INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
                                               $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/runtime>)
hashgrove_link_runtime(hashgrove "${HASHGROVE_LIB}" hashgrove_cpu)
hashgrove_export(hashgrove "hashgrove_*")
hashgrove_place(hashgrove "${HASHGROVE_LIB}" runtime EXPORT hashgrove)

if(HASHGROVE_COMMAND)
  find_package(CLI11 2.1 REQUIRED)
  add_executable(hashgrove_command
    cli/batch_workload.cpp cli/bench.cpp cli/config.cpp cli/evp_workload.cpp cli/files.cpp
    cli/info.cpp cli/key_file.cpp cli/main.cpp cli/private_library.cpp cli/serve.cpp
    cli/sign_files.cpp cli/status.cpp cli/tune.cpp)
  set_target_properties(hashgrove_command PROPERTIES OUTPUT_NAME hashgrove)
  target_link_libraries(hashgrove_command PRIVATE hashgrove_api hashgrove_service CLI11::CLI11)
  hashgrove_link_runtime(hashgrove_command "${HASHGROVE_BIN}" hashgrove_cpu)
  hashgrove_place(hashgrove_command "${HASHGROVE_BIN}" runtime)
endif()

add_subdirectory(nginx)
