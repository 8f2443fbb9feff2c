#include "event_log.h"

#include <ngx_config.h>
#include <ngx_core.h>
#include <pthread.h>
#include <syslog.h>

#include "host_hooks.h"
#include "wakeup.h"

enum { kMaxLines = 8 };

typedef struct {
  size_t count;
  struct {
    ngx_uint_t level;
    u_char text[512];
  } lines[kMaxLines];
} backlog_t;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static backlog_t backlog;

int hashgrove_host_log(int priority, const char* line) {
  pthread_mutex_lock(&mutex);
  const int taken = backlog.count < kMaxLines && hashgrove_wake_worker();
  if (taken) {
    /* By default nginx logs nothing below an error. */
    backlog.lines[backlog.count].level = priority <= LOG_CRIT ? NGX_LOG_CRIT : NGX_LOG_ERR;
    ngx_cpystrn(backlog.lines[backlog.count].text, (u_char*)line, sizeof backlog.lines->text);
    ++backlog.count;
  }
  pthread_mutex_unlock(&mutex);
  return taken;
}

void hashgrove_flush_events(void) {
  pthread_mutex_lock(&mutex);
  for (size_t i = 0; i < backlog.count; ++i)
    ngx_log_error(backlog.lines[i].level, ngx_cycle->log, 0, "%s", backlog.lines[i].text);
  backlog.count = 0;
  pthread_mutex_unlock(&mutex);
}
