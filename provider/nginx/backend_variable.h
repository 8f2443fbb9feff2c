/* $hashgrove_backend: the back end that signed a connection's handshake. */
#ifndef HASHGROVE_NGINX_BACKEND_VARIABLE_H
#define HASHGROVE_NGINX_BACKEND_VARIABLE_H

#include <ngx_config.h>
#include <ngx_core.h>

ngx_int_t hashgrove_add_backend_variable(ngx_conf_t* conf);

/* Whose the provider's next signature is; NULL if that is not known. */
void hashgrove_expect_signature(const SSL* ssl);

#endif
