#include "fallback.h"

#include "host_hooks.h"
#include "schemes.h"
#include "variables.h"

/* Under overload the choice changes with each handshake, so the log says no more than this often.
 */
static const time_t kQuietSeconds = 10;

typedef struct {
  EVP_PKEY* key;
  hashgrove_schemes_t schemes;
  ngx_flag_t is_slh_dsa;
  ngx_flag_t logged; /* the log's last word is that it is passed over */
  time_t next_line;
  ngx_uint_t passed_over; /* handshakes since the last line that counted them */
} certificate_t;

typedef struct {
  ngx_array_t certificates;
  int (*policy)(const SSL*, const SSL_CTX*, int, int, int, void*, void*);
} server_t;

static int server_index = -1;

static certificate_t* certificate_for(const server_t* server, unsigned scheme) {
  certificate_t* all = server->certificates.elts;
  for (ngx_uint_t i = 0; i < server->certificates.nelts; ++i) {
    if (all[i].schemes.first <= scheme && scheme <= all[i].schemes.last) return &all[i];
  }
  return NULL;
}

/* With NULL, whether it offers any that is not SLH-DSA. */
static ngx_flag_t client_offers(const SSL* ssl, const server_t* server, const unsigned* wanted) {
  u_char low = 0, high = 0;
  for (int i = 0; SSL_get_sigalgs((SSL*)ssl, i, NULL, NULL, NULL, &low, &high) != 0; ++i) {
    const unsigned scheme = high << 8 | low;
    const certificate_t* certificate = certificate_for(server, scheme);
    if (wanted != NULL ? scheme == *wanted : certificate != NULL && !certificate->is_slh_dsa)
      return 1;
  }
  return 0;
}

/* NULL if there is none. */
static const char* problem_of(const certificate_t* certificate) {
  char word[16] = "";
  EVP_PKEY_get_utf8_string_param(certificate->key, HASHGROVE_HANDSHAKE_PROBLEM, word, sizeof word,
                                 NULL);
  if (word[0] == '\0') return NULL;
  return ngx_strcmp(word, "down") == 0 ? "down" : "overloaded";
}

static void record(certificate_t* certificate, const char* problem) {
  const char* name = EVP_PKEY_get0_type_name(certificate->key);
  if (problem != NULL) {
    ++certificate->passed_over;
    if (certificate->logged || ngx_time() < certificate->next_line) return;
    ngx_log_error(NGX_LOG_ERR, ngx_cycle->log, 0,
                  "hashgrove: serving another certificate in place of %s: its signer is %s", name,
                  problem);
    certificate->logged = 1;
    certificate->next_line = ngx_time() + kQuietSeconds;
  } else if (certificate->logged ||
             (certificate->passed_over != 0 && ngx_time() >= certificate->next_line)) {
    ngx_log_error(NGX_LOG_ERR, ngx_cycle->log, 0,
                  "hashgrove: serving %s again, after %ui handshakes with another certificate",
                  name, certificate->passed_over);
    certificate->logged = 0;
    certificate->passed_over = 0;
  }
}

/* OpenSSL asks this about each scheme, the preferred first, before it chooses a certificate. The
 * callback for that choice would not do: it cannot be chained with another module's. */
static int filter_schemes(const SSL* ssl, const SSL_CTX* context, int operation, int bits, int nid,
                          void* subject, void* argument) {
  const server_t* server =
      SSL_CTX_get_ex_data(ssl != NULL ? SSL_get_SSL_CTX(ssl) : context, server_index);
  if (!server->policy(ssl, context, operation, bits, nid, subject, argument)) return 0;
  if (operation != SSL_SECOP_SIGALG_SHARED || SSL_version(ssl) != TLS1_3_VERSION) return 1;
  const u_char* bytes = subject;
  const unsigned scheme = bytes[0] << 8 | bytes[1];
  certificate_t* certificate = certificate_for(server, scheme);
  if (certificate == NULL || !client_offers(ssl, server, &scheme)) return 1;
  /* Only the first that both sides have is noted: that one would have been chosen. */
  if (!certificate->is_slh_dsa || !client_offers(ssl, server, NULL)) {
    hashgrove_note(ssl, kFallbackNote, "");
    return 1;
  }
  const char* problem = problem_of(certificate);
  if (hashgrove_note(ssl, kFallbackNote, problem != NULL ? problem : ""))
    record(certificate, problem);
  return problem == NULL;
}

ngx_int_t hashgrove_prepare_fallback(SSL_CTX* context, ngx_pool_t* pool) {
  server_t* server = ngx_pcalloc(pool, sizeof(server_t));
  if (server == NULL ||
      ngx_array_init(&server->certificates, pool, 2, sizeof(certificate_t)) != NGX_OK) {
    return NGX_ERROR;
  }
  ngx_uint_t slh_dsa = 0;
  for (long more = SSL_CTX_set_current_cert(context, SSL_CERT_SET_FIRST); more != 0;
       more = SSL_CTX_set_current_cert(context, SSL_CERT_SET_NEXT)) {
    EVP_PKEY* key = SSL_CTX_get0_privatekey(context);
    certificate_t* certificate = ngx_array_push(&server->certificates);
    if (certificate == NULL) return NGX_ERROR;
    *certificate = (certificate_t){.key = key,
                                   .schemes = hashgrove_schemes_of(key),
                                   .is_slh_dsa = hashgrove_slh_dsa_scheme(key) != 0};
    slh_dsa += certificate->is_slh_dsa;
  }
  if (slh_dsa == 0 || slh_dsa == server->certificates.nelts) return NGX_OK;

  if (server_index < 0) server_index = SSL_CTX_get_ex_new_index(0, NULL, NULL, NULL, NULL);
  if (server_index < 0 || SSL_CTX_set_ex_data(context, server_index, server) == 0) return NGX_ERROR;
  server->policy = SSL_CTX_get_security_callback(context);
  SSL_CTX_set_security_callback(context, filter_schemes);
  return NGX_OK;
}
