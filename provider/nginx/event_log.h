/* Takes the provider's events for nginx's error log, which only the event loop may write. */
#ifndef HASHGROVE_NGINX_EVENT_LOG_H
#define HASHGROVE_NGINX_EVENT_LOG_H

void hashgrove_flush_events(void);

#endif
