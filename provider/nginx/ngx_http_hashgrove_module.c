/* Makes the TLS handshakes of nginx's HTTP servers asynchronous, with no patch to nginx, and shows
 * in nginx's logs what the provider does. */

#include <ngx_config.h>
#include <ngx_core.h>
#include <ngx_http.h>
#include <openssl/provider.h>

#include "backend_variable.h"
#include "event_log.h"
#include "handshake.h"
#include "wakeup.h"

/* OpenSSL's 32 KB is too little for nginx's callbacks: one regular expression takes as much. */
static const size_t kJobStackBytes = (size_t)256 << 10;

static void (*nginx_info_callback)(const SSL* ssl, int where, int result);

static void info_callback(const SSL* ssl, int where, int result) {
  if (nginx_info_callback != NULL) nginx_info_callback(ssl, where, result);
  if ((where & SSL_CB_LOOP) != 0) {
    hashgrove_handshake_note_job(ssl);
    hashgrove_expect_signature(ssl);
  }
  if ((where & SSL_CB_EXIT) != 0) hashgrove_expect_signature(NULL);
  if ((where & SSL_CB_HANDSHAKE_START) == 0) return;
  ngx_connection_t* connection = ngx_ssl_get_connection(ssl);
  /* QUIC shares the servers' contexts, and drives its handshakes in its own way. */
  if (connection != NULL && connection->type == SOCK_STREAM && !connection->ssl->handshaked) {
    hashgrove_handshake_intercept(connection);
  }
}

static int refuse_wrong_settings(OSSL_PROVIDER* provider, void* conf) {
  const char* problem = "";
  OSSL_PARAM request[] = {OSSL_PARAM_utf8_ptr("settings-problem", (void*)&problem, 0),
                          OSSL_PARAM_END};
  if (!OSSL_PROVIDER_get_params(provider, request) || *problem == '\0') return 1;
  ngx_log_error(NGX_LOG_EMERG, ((ngx_conf_t*)conf)->log, 0, "hashgrove: %s", problem);
  return 0;
}

static ngx_int_t hook_servers(ngx_conf_t* conf) {
  if (!OSSL_PROVIDER_do_all(NULL, refuse_wrong_settings, conf)) return NGX_ERROR;
  const ngx_http_core_main_conf_t* http =
      ngx_http_conf_get_module_main_conf(conf, ngx_http_core_module);
  ngx_http_core_srv_conf_t** servers = (ngx_http_core_srv_conf_t**)http->servers.elts;
  for (ngx_uint_t i = 0; i < http->servers.nelts; ++i) {
    const ngx_http_ssl_srv_conf_t* tls = servers[i]->ctx->srv_conf[ngx_http_ssl_module.ctx_index];
    if (tls->ssl.ctx == NULL || SSL_CTX_get_info_callback(tls->ssl.ctx) == info_callback) continue;
    nginx_info_callback = SSL_CTX_get_info_callback(tls->ssl.ctx);
    SSL_CTX_set_info_callback(tls->ssl.ctx, info_callback);
  }
  return NGX_OK;
}

/* With a guard page below it. */
static void* allocate_stack(size_t* size) {
  u_char* base = mmap(NULL, ngx_pagesize + kJobStackBytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
  if (base == MAP_FAILED) return NULL;
  mprotect(base, ngx_pagesize, PROT_NONE);
  *size = kJobStackBytes;
  return base + ngx_pagesize;
}

static void free_stack(void* stack) {
  if (stack != NULL) munmap((u_char*)stack - ngx_pagesize, ngx_pagesize + kJobStackBytes);
}

static void on_wakeup(void) {
  hashgrove_flush_events();
  hashgrove_handshakes_resume();
}

/* Returns why handshakes cannot be asynchronous here, or NULL. */
static const char* start(ngx_cycle_t* cycle) {
  if (hashgrove_wakeup_start(cycle, on_wakeup) != NGX_OK)
    return "there is no descriptor or connection to spare";
  /* Looked up at run time, because nginx may run on a later OpenSSL than it was built with. */
  int (*set_stack_functions)(void* (*)(size_t*), void (*)(void*)) =
      dlsym(RTLD_DEFAULT, "ASYNC_set_mem_functions");
  if (set_stack_functions == NULL) return "it needs OpenSSL 3.2 or later";
  if ((ngx_event_flags & NGX_USE_CLEAR_EVENT) == 0) return "it needs epoll";
  if (!ASYNC_is_capable() || !set_stack_functions(allocate_stack, free_stack))
    return "OpenSSL's async jobs are not available";
  return hashgrove_handshakes_start() == NGX_OK ? NULL : "there is no memory";
}

static ngx_int_t init_process(ngx_cycle_t* cycle) {
  if (ngx_process != NGX_PROCESS_WORKER && ngx_process != NGX_PROCESS_SINGLE) return NGX_OK;
  const char* problem = start(cycle);
  if (problem != NULL)
    ngx_log_error(NGX_LOG_WARN, cycle->log, 0, "hashgrove: handshakes will block, because %s",
                  problem);
  return NGX_OK;
}

static void exit_process(ngx_cycle_t* cycle) {
  hashgrove_wakeup_stop();
  hashgrove_flush_events();
}

static ngx_http_module_t module_context = {.preconfiguration = hashgrove_add_backend_variable,
                                           .postconfiguration = hook_servers};

ngx_module_t ngx_http_hashgrove_module = {NGX_MODULE_V1, .ctx = &module_context,
                                          .type = NGX_HTTP_MODULE, .init_process = init_process,
                                          .exit_process = exit_process};
