#include "contexts.h"

#include "fallback.h"
#include "handshake.h"
#include "key_check.h"
#include "schemes.h"
#include "variables.h"

static void (*nginx_info_callback)(const SSL* ssl, int where, int result);

static void info_callback(const SSL* ssl, int where, int result) {
  nginx_info_callback(ssl, where, result);
  if ((where & SSL_CB_LOOP) != 0) {
    hashgrove_handshake_note_job(ssl);
    hashgrove_expect_signature(ssl);
  }
  if ((where & SSL_CB_EXIT) != 0) hashgrove_expect_signature(NULL);
  if ((where & SSL_CB_HANDSHAKE_START) == 0) return;
  ngx_connection_t* connection = ngx_ssl_get_connection(ssl);
  /* QUIC shares the servers' contexts, and drives its handshakes in its own way. */
  if (connection == NULL || connection->type != SOCK_STREAM || connection->ssl->handshaked) return;
  /* A server's key is not known before the client has named its host. */
  if (SSL_is_server(ssl) || hashgrove_slh_dsa_scheme(SSL_get_privatekey(ssl)) != 0)
    hashgrove_handshake_intercept(connection);
}

/* Each context has a clean-up in the cycle's pool. So this needs no symbol of a module that may be
 * absent, and no structure that is private to one. */
ngx_int_t hashgrove_hook_contexts(ngx_cycle_t* cycle) {
  for (const ngx_pool_cleanup_t* entry = cycle->pool->cleanup; entry != NULL; entry = entry->next) {
    if (entry->handler != ngx_ssl_cleanup_ctx) continue;
    SSL_CTX* context = ((ngx_ssl_t*)entry->data)->ctx;
    if (context == NULL) continue;
    if (hashgrove_check_keys(context, cycle) != NGX_OK) return NGX_ERROR;
    if (nginx_info_callback == NULL) nginx_info_callback = SSL_CTX_get_info_callback(context);
    if (nginx_info_callback == NULL || SSL_CTX_get_info_callback(context) != nginx_info_callback)
      continue;
    SSL_CTX_set_info_callback(context, info_callback);
    if (hashgrove_prepare_fallback(context, cycle->pool) != NGX_OK) return NGX_ERROR;
  }
  return NGX_OK;
}
