set(HASHGROVE_NGINX_FLAGS "" CACHE STRING "The flags that nginx was configured with, from nginx -V")

if(NOT EXISTS "${HASHGROVE_NGINX_SOURCE}/src/core/nginx.h" OR CMAKE_CROSSCOMPILING OR HASHGROVE_SANITIZE)
  message(STATUS "Building without the nginx module")
  return()
endif()

set(module "${PROJECT_BINARY_DIR}/lib/nginx/modules/ngx_http_hashgrove_module.so")
separate_arguments(flags UNIX_COMMAND "${HASHGROVE_NGINX_FLAGS}")
file(GLOB sources CONFIGURE_DEPENDS *.c *.h)
add_custom_command(OUTPUT "${module}"
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/build.sh" "${HASHGROVE_NGINX_SOURCE}"
          "${CMAKE_CURRENT_BINARY_DIR}/tree" "${module}" "${OPENSSL_INCLUDE_DIR}" ${flags}
  DEPENDS build.sh config ${sources} ../base/host_hooks.h
  VERBATIM)
add_custom_target(hashgrove_nginx ALL DEPENDS "${module}")
install(FILES "${module}" DESTINATION lib/nginx/modules COMPONENT nginx)
