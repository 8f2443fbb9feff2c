#include "wakeup.h"

#include <ngx_event.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

static ngx_connection_t* connection;
static void (*on_wakeup)(void);
static atomic_int descriptor = -1;
static atomic_bool pending; /* so that a batch of signatures costs one system call */

static void on_readable(ngx_event_t* event) {
  eventfd_t count = 0;
  eventfd_read(connection->fd, &count);
  atomic_store(&pending, 0);
  on_wakeup();
}

ngx_int_t hashgrove_wakeup_start(ngx_cycle_t* cycle, void (*handler)(void)) {
  const int opened = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  if (opened < 0) return NGX_ERROR;
  connection = ngx_get_connection(opened, cycle->log);
  if (connection == NULL) {
    close(opened);
    return NGX_ERROR;
  }
  on_wakeup = handler;
  connection->read->handler = on_readable;
  connection->read->log = cycle->log;
  connection->write->log = cycle->log;
  if (ngx_handle_read_event(connection->read, 0) != NGX_OK) {
    ngx_close_connection(connection);
    return NGX_ERROR;
  }
  atomic_store(&descriptor, opened);
  return NGX_OK;
}

/* The descriptor stays open until the process ends, since a thread may be about to write to it. */
void hashgrove_wakeup_stop(void) {
  if (atomic_exchange(&descriptor, -1) >= 0) connection->fd = -1;
}

int hashgrove_wake_worker(void) {
  const int target = atomic_load(&descriptor);
  if (target < 0) return 0;
  if (!atomic_exchange(&pending, 1)) eventfd_write(target, 1);
  return 1;
}
