/* Serves a server's other certificate while its SLH-DSA key cannot sign in time. */
#ifndef HASHGROVE_NGINX_FALLBACK_H
#define HASHGROVE_NGINX_FALLBACK_H

#include <ngx_config.h>
#include <ngx_core.h>

/* It leaves a context alone unless that has both kinds of certificate. */
ngx_int_t hashgrove_prepare_fallback(SSL_CTX* context, ngx_pool_t* pool);

#endif
