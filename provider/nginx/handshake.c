#include "handshake.h"

#include <poll.h>
#include <stdatomic.h>

#include "failure.h"
#include "host_hooks.h"
#include "variables.h"
#include "wakeup.h"

/* A paused handshake keeps a timer, so that a worker that is shutting down waits for it. */
static const ngx_msec_t kPausedTimer = 1000;

typedef struct {
  ngx_connection_t* connection;
  SSL* ssl; /* NULL once it is freed. A paused handshake holds a reference to it. */
  ngx_event_t resume;
  ngx_msec_t resume_in;
  ngx_event_handler_pt nginx_handler;
  ASYNC_WAIT_CTX* wait_context;
  ngx_queue_t link;    /* in paused_handshakes */
  atomic_bool signed_; /* set on one of the provider's threads */
  ngx_flag_t paused;
  ngx_flag_t abandoned;
} handshake_t;

static ngx_queue_t paused_handshakes = {&paused_handshakes, &paused_handshakes};
static int handshake_index = -1;
static _Thread_local handshake_t* running;

static void set_paused(handshake_t* handshake, ngx_flag_t paused) {
  const ngx_flag_t was_paused = handshake->paused;
  if (was_paused) {
    ngx_queue_remove(&handshake->link);
  }
  if (handshake->resume.timer_set) ngx_del_timer(&handshake->resume);
  if (handshake->resume.posted) {
    ngx_delete_posted_event(&handshake->resume);
  }
  handshake->paused = paused;
  if (paused) {
    ngx_queue_insert_tail(&paused_handshakes, &handshake->link);
    ngx_add_timer(&handshake->resume, handshake->resume_in);
    SSL_up_ref(handshake->ssl);
  }
  if (was_paused) SSL_free(handshake->ssl);
}

void hashgrove_host_resume_in(unsigned milliseconds) {
  if (running != NULL) running->resume_in = ngx_min(milliseconds, kPausedTimer);
}

static int signature_ready(SSL* ssl, void* data) {
  handshake_t* handshake = data;
  atomic_store(&handshake->signed_, 1);
  hashgrove_wake_worker();
  return 1;
}

void hashgrove_handshakes_resume(void) {
  for (ngx_queue_t* link = ngx_queue_head(&paused_handshakes); link != &paused_handshakes;
       link = ngx_queue_next(link)) {
    handshake_t* handshake = ngx_queue_data(link, handshake_t, link);
    if (atomic_exchange(&handshake->signed_, 0)) {
      ngx_post_event(&handshake->resume, &ngx_posted_events);
    }
  }
}

static void leave_async_mode(handshake_t* handshake) {
  ngx_connection_t* connection = handshake->connection;
  SSL_clear_mode(connection->ssl->connection, SSL_MODE_ASYNC);
  connection->read->handler = handshake->nginx_handler;
  connection->write->handler = handshake->nginx_handler;
}

/* nginx's handler finishes its own bookkeeping, or deals with the time-out. */
static void hand_back(handshake_t* handshake) {
  leave_async_mode(handshake);
  const ngx_connection_t* connection = handshake->connection;
  handshake->nginx_handler(connection->write->timedout ? connection->write : connection->read);
}

static void close_quietly(handshake_t* handshake) {
  ngx_connection_t* connection = handshake->connection;
  connection->ssl->no_wait_shutdown = 1;
  connection->ssl->no_send_shutdown = 1;
  leave_async_mode(handshake);
  connection->ssl->handler(connection);
}

static void fail(handshake_t* handshake, ngx_err_t system_error) {
  hashgrove_stage_failure(handshake->connection, system_error);
  hand_back(handshake);
}

/* Returns an SSL_ERROR_ value. Early data is left unread, for nginx. */
static int call_openssl(ngx_ssl_connection_t* tls) {
  ERR_clear_error();
  if (!tls->try_early_data)
    return SSL_get_error(tls->connection, SSL_do_handshake(tls->connection));

  u_char none = 0;
  size_t size = 0;
  const int result = SSL_read_early_data(tls->connection, &none, 0, &size);
  if (result == SSL_READ_EARLY_DATA_FINISH) tls->try_early_data = 0;
  if (result != SSL_READ_EARLY_DATA_ERROR) return SSL_ERROR_NONE;
  const int error = SSL_get_error(tls->connection, result);
  const int data_waits = error == SSL_ERROR_SYSCALL &&
                         SSL_get_early_data_status(tls->connection) == SSL_EARLY_DATA_ACCEPTED;
  return data_waits ? SSL_ERROR_NONE : error;
}

static int step(handshake_t* handshake) {
  running = handshake;
  handshake->resume_in = kPausedTimer;
  hashgrove_expect_signature(handshake->ssl);
  const int error = call_openssl(handshake->connection->ssl);
  hashgrove_expect_signature(NULL);
  running = NULL;
  return error;
}

/* Towards an upstream, nginx's timer is on the write event. */
static ngx_flag_t timed_out(const ngx_connection_t* connection) {
  return connection->read->timedout || connection->write->timedout;
}

/* After our Finished, a peer may have said all it has to say and still be reading. */
static ngx_flag_t needs_peer(const handshake_t* handshake) {
  u_char none = 0;
  return SSL_get_finished(handshake->ssl, &none, 0) == 0;
}

static ngx_flag_t is_unwanted(const handshake_t* handshake) {
  const ngx_connection_t* connection = handshake->connection;
  return timed_out(connection) || connection->close ||
         (connection->read->pending_eof && needs_peer(handshake));
}

/* It asks the socket, since nginx may not have polled that yet. */
int hashgrove_host_abandoned(void) {
  if (running == NULL) return 0;
  struct pollfd event = {.fd = running->connection->fd, .events = POLLRDHUP};
  if (!running->abandoned && needs_peer(running)) running->abandoned = poll(&event, 1, 0) > 0;
  return running->abandoned != 0;
}

/* OpenSSL cannot free a paused job. One that is resumed without its callback drops its work, and
 * fails at once. */
static int cancel(handshake_t* handshake) {
  handshake->abandoned = 1;
  ASYNC_WAIT_CTX_set_callback(handshake->wait_context, NULL, NULL);
  return step(handshake);
}

/* nginx closes an upstream's connection whenever its client leaves. The job then unwinds with no
 * socket, and with a connection that is only there for nginx's callbacks. */
static void cancel_without_connection(handshake_t* handshake) {
  static ngx_ssl_connection_t tls;
  static ngx_connection_t stand_in = {.fd = -1, .ssl = &tls};
  tls.connection = handshake->ssl;
  stand_in.log = ngx_cycle->log;
  handshake->connection = handshake->resume.data = &stand_in;
  SSL_set_ex_data(handshake->ssl, ngx_ssl_connection_index, &stand_in);
  BIO_set_fd(SSL_get_rbio(handshake->ssl), -1, BIO_NOCLOSE);
  cancel(handshake);
  ERR_clear_error();
}

/* At the latest with the connection's pool. */
static void forget(void* data) {
  handshake_t* handshake = data;
  if (handshake->paused) cancel_without_connection(handshake);
  if (handshake->ssl != NULL) SSL_set_ex_data(handshake->ssl, handshake_index, NULL);
  set_paused(handshake, 0);
  handshake->ssl = NULL;
}

/* A stream's pool outlives its connections to upstreams. */
static void on_ssl_free(void* ssl, void* data, CRYPTO_EX_DATA* all, int index, long long_argument,
                        void* argument) {
  handshake_t* handshake = data;
  if (handshake == NULL) return;
  handshake->ssl = NULL;
  set_paused(handshake, 0);
}

static void drive(handshake_t* handshake) {
  ngx_connection_t* connection = handshake->connection;
  int error = handshake->paused ? SSL_ERROR_WANT_ASYNC : SSL_ERROR_NONE;
  ngx_err_t system_error = 0;
  /* What a peer sent before it left is still read, since that may say why. */
  if (handshake->paused ? !is_unwanted(handshake) : !timed_out(connection) && !connection->close) {
    error = step(handshake);
    if (error == SSL_ERROR_SYSCALL) system_error = ngx_errno;
  }
  if (error == SSL_ERROR_WANT_ASYNC && is_unwanted(handshake)) error = cancel(handshake);
  set_paused(handshake, error == SSL_ERROR_WANT_ASYNC);
  if (handshake->paused) return;
  if (handshake->abandoned) { /* which nginx logs as a peer that has closed */
    ERR_clear_error();
    error = SSL_ERROR_SYSCALL;
    system_error = 0;
  }

  if (connection->close) { /* worker_shutdown_timeout has passed */
    close_quietly(handshake);
  } else if (!timed_out(connection) && (error == SSL_ERROR_SSL || error == SSL_ERROR_SYSCALL ||
                                        error == SSL_ERROR_ZERO_RETURN)) {
    fail(handshake, system_error);
  } else if (error != SSL_ERROR_WANT_READ && error != SSL_ERROR_WANT_WRITE) {
    hand_back(handshake);
  } else {
    (error == SSL_ERROR_WANT_READ ? connection->read : connection->write)->ready = 0;
    if (ngx_handle_read_event(connection->read, 0) != NGX_OK ||
        ngx_handle_write_event(connection->write, 0) != NGX_OK) {
      close_quietly(handshake);
    }
  }
}

static void on_socket_event(ngx_event_t* event) {
  const ngx_connection_t* connection = event->data;
  handshake_t* handshake = SSL_get_ex_data(connection->ssl->connection, handshake_index);
  if (!handshake->paused || is_unwanted(handshake)) drive(handshake);
}

static void on_resume(ngx_event_t* event) {
  handshake_t* handshake = (handshake_t*)((u_char*)event - offsetof(handshake_t, resume));
  const ngx_ssl_connection_t* tls = handshake->connection->ssl;
  const ngx_flag_t closed = tls == NULL || tls->connection != handshake->ssl;
  closed ? forget(handshake) : drive(handshake);
}

static void take_over(ngx_event_t* event) {
  ngx_connection_t* connection = event->data;
  SSL* ssl = connection->ssl->connection;
  handshake_t* handshake = SSL_get_ex_data(ssl, handshake_index);
  BIO_set_callback_ex(SSL_get_rbio(ssl), NULL);
  SSL_set_async_callback(ssl, signature_ready);
  SSL_set_async_callback_arg(ssl, handshake);
  SSL_set_mode(ssl, SSL_MODE_ASYNC);
  handshake->nginx_handler = connection->read->handler;
  connection->read->handler = on_socket_event;
  connection->write->handler = on_socket_event;
  event->handler = on_resume;
  drive(handshake);
}

/* Makes nginx's own call return at once, as if the peer had not spoken yet. */
static long refuse_reads(BIO* bio, int operation, const char* data, size_t size, int int_argument,
                         long long_argument, int result, size_t* processed) {
  if (operation != BIO_CB_READ) return result;
  BIO_set_retry_read(bio);
  return -1;
}

void hashgrove_handshake_intercept(ngx_connection_t* connection) {
  SSL* ssl = connection->ssl->connection;
  if (handshake_index < 0 || SSL_get_ex_data(ssl, handshake_index) != NULL) return;
  handshake_t* handshake = ngx_pcalloc(connection->pool, sizeof(handshake_t));
  ngx_pool_cleanup_t* cleanup =
      handshake != NULL ? ngx_pool_cleanup_add(connection->pool, 0) : NULL;
  if (cleanup == NULL || SSL_set_ex_data(ssl, handshake_index, handshake) == 0) return;
  cleanup->handler = forget;
  cleanup->data = handshake;
  handshake->connection = connection;
  handshake->ssl = ssl;
  handshake->resume.handler = take_over;
  handshake->resume.data = connection;
  handshake->resume.log = ngx_cycle->log;
  BIO_set_callback_ex(SSL_get_rbio(ssl), refuse_reads);
  ngx_post_event(&handshake->resume, &ngx_posted_events);
}

void hashgrove_handshake_note_job(const SSL* ssl) {
  ASYNC_JOB* job = ASYNC_get_current_job();
  handshake_t* handshake = job != NULL ? SSL_get_ex_data(ssl, handshake_index) : NULL;
  if (handshake != NULL) handshake->wait_context = ASYNC_get_wait_ctx(job);
}

ngx_int_t hashgrove_handshakes_start(void) {
  handshake_index = SSL_get_ex_new_index(0, NULL, NULL, NULL, on_ssl_free);
  return handshake_index < 0 ? NGX_ERROR : NGX_OK;
}
