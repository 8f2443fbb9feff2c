/* Hooks all of nginx's TLS contexts: those of http, stream and mail, and those for upstreams. */
#ifndef HASHGROVE_NGINX_CONTEXTS_H
#define HASHGROVE_NGINX_CONTEXTS_H

#include <ngx_config.h>
#include <ngx_core.h>

ngx_int_t hashgrove_hook_contexts(ngx_cycle_t* cycle);

#endif
