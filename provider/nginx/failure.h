/* Lets nginx log a failed handshake itself, since only it knows the level of each reason. */
#ifndef HASHGROVE_NGINX_FAILURE_H
#define HASHGROVE_NGINX_FAILURE_H

#include <ngx_config.h>
#include <ngx_core.h>

/* Takes OpenSSL's errors off the queue, and makes the next SSL_do_handshake() fail with them. */
void hashgrove_stage_failure(ngx_connection_t* connection, ngx_err_t system_error);

#endif
