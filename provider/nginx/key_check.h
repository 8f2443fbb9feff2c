/* Finds a reference that the workers could not sign with, before they try. */
#ifndef HASHGROVE_KEY_CHECK_H
#define HASHGROVE_KEY_CHECK_H

#include <ngx_config.h>
#include <ngx_core.h>

/* Logs each such key of the context. Only `nginx -t` gets an error: at a reload, an error from here
 * would end the master. */
ngx_int_t hashgrove_check_keys(SSL_CTX* context, ngx_cycle_t* cycle);

#endif
