#include "backend_variable.h"

#include <ngx_http.h>

#include "host_hooks.h"

static int backend_index = -1;
static _Thread_local SSL* signing;

void hashgrove_expect_signature(const SSL* ssl) { signing = (SSL*)ssl; }

void hashgrove_host_signed(const char* backend) {
  if (signing != NULL) SSL_set_ex_data(signing, backend_index, (void*)backend);
}

static ngx_int_t get_backend(ngx_http_request_t* request, ngx_http_variable_value_t* value,
                             uintptr_t data) {
  const ngx_ssl_connection_t* tls = request->connection->ssl;
  u_char* backend = tls != NULL ? SSL_get_ex_data(tls->connection, backend_index) : NULL;
  if (backend == NULL) {
    value->not_found = 1;
  } else {
    *value = (ngx_http_variable_value_t){.len = ngx_strlen(backend), .valid = 1, .data = backend};
  }
  return NGX_OK;
}

ngx_int_t hashgrove_add_backend_variable(ngx_conf_t* conf) {
  if (backend_index < 0) backend_index = SSL_get_ex_new_index(0, NULL, NULL, NULL, NULL);
  ngx_str_t name = ngx_string("hashgrove_backend");
  ngx_http_variable_t* variable = ngx_http_add_variable(conf, &name, 0);
  if (variable == NULL || backend_index < 0) return NGX_ERROR;
  variable->get_handler = get_backend;
  return NGX_OK;
}
