/* Drives one TLS handshake in OpenSSL's async mode, and then gives the connection back to nginx. */
#ifndef HASHGROVE_NGINX_HANDSHAKE_H
#define HASHGROVE_NGINX_HANDSHAKE_H

#include <ngx_config.h>
#include <ngx_core.h>
#include <ngx_event.h>

/* In each worker. Without a successful start, handshakes are left to nginx. */
ngx_int_t hashgrove_handshakes_start(ngx_cycle_t* cycle);
void hashgrove_handshakes_stop(void);

/* To be called from within nginx's first SSL_do_handshake(). */
void hashgrove_handshake_intercept(ngx_connection_t* connection);

#endif
