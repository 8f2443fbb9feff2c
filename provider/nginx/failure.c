#include "failure.h"

enum { kMaxErrors = 16 }; /* as many as OpenSSL's queue holds */

static struct {
  ngx_err_t system_error;
  size_t count;
  struct {
    unsigned long code;
    u_char detail[512];
  } errors[kMaxErrors];
} staged;

static long fail_transfers(BIO* bio, int operation, const char* data, size_t size, int int_argument,
                           long long_argument, int result, size_t* processed) {
  if (operation != BIO_CB_READ && operation != BIO_CB_WRITE) return result;
  for (size_t i = 0; i < staged.count; ++i) {
    const unsigned long code = staged.errors[i].code;
    ERR_raise_data(ERR_GET_LIB(code), ERR_GET_REASON(code), "%s", staged.errors[i].detail);
  }
  staged.count = 0;
  BIO_clear_retry_flags(bio);
  BIO_clear_flags(bio, BIO_FLAGS_IN_EOF);
  ngx_set_errno(staged.system_error);
  return -1;
}

void hashgrove_stage_failure(ngx_connection_t* connection, ngx_err_t system_error) {
  staged.system_error = system_error;
  for (staged.count = 0; staged.count < kMaxErrors; ++staged.count) {
    const char* detail = "";
    staged.errors[staged.count].code = ERR_get_error_all(NULL, NULL, NULL, &detail, NULL);
    if (staged.errors[staged.count].code == 0) break;
    ngx_cpystrn(staged.errors[staged.count].detail, (u_char*)detail, sizeof staged.errors->detail);
  }
  /* A handshake that has failed would return before it uses the socket. */
  SSL* ssl = connection->ssl->connection;
  (SSL_is_server(ssl) ? SSL_set_accept_state : SSL_set_connect_state)(ssl);
  connection->ssl->try_early_data = 0;
  BIO_set_callback_ex(SSL_get_rbio(ssl), fail_transfers);
}
