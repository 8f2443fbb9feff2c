/* Drives one TLS handshake in OpenSSL's async mode, and then gives the connection back to nginx. */
#ifndef HASHGROVE_NGINX_HANDSHAKE_H
#define HASHGROVE_NGINX_HANDSHAKE_H

#include <ngx_config.h>
#include <ngx_core.h>
#include <ngx_event.h>

/* In each worker. Without a successful start, handshakes are left to nginx. */
ngx_int_t hashgrove_handshakes_start(void);

/* When the worker is woken: goes on with those whose signature has come. */
void hashgrove_handshakes_resume(void);

/* To be called from within nginx's first SSL_do_handshake(). */
void hashgrove_handshake_intercept(ngx_connection_t* connection);

/* To be called at each step of a handshake, since only from there can its async job be seen. */
void hashgrove_handshake_note_job(const SSL* ssl);

#endif
