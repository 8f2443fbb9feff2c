/* The one way from the provider's threads into a worker's event loop. */
#ifndef HASHGROVE_NGINX_WAKEUP_H
#define HASHGROVE_NGINX_WAKEUP_H

#include <ngx_config.h>
#include <ngx_core.h>

ngx_int_t hashgrove_wakeup_start(ngx_cycle_t* cycle, void (*handler)(void));
void hashgrove_wakeup_stop(void);

/* On any thread. Returns 0 if there is no loop to wake. */
int hashgrove_wake_worker(void);

#endif
