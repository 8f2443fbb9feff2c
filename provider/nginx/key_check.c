#include "key_check.h"

#include "host_hooks.h"

ngx_int_t hashgrove_check_keys(SSL_CTX* context, ngx_cycle_t* cycle) {
  const ngx_core_conf_t* core = (ngx_core_conf_t*)ngx_get_conf(cycle->conf_ctx, ngx_core_module);
  u_char name[sizeof HASHGROVE_PROBLEM_FOR_USER + NGX_INT_T_LEN];
  ngx_sprintf(name, HASHGROVE_PROBLEM_FOR_USER "%uD%Z",
              (uint32_t)(geteuid() == 0 ? core->user : geteuid()));
  ngx_int_t result = NGX_OK;
  for (long more = SSL_CTX_set_current_cert(context, SSL_CERT_SET_FIRST); more != 0;
       more = SSL_CTX_set_current_cert(context, SSL_CERT_SET_NEXT)) {
    char problem[400] = "";
    EVP_PKEY_get_utf8_string_param(SSL_CTX_get0_privatekey(context), (char*)name, problem,
                                   sizeof problem, NULL);
    if (problem[0] == '\0') continue;
    char subject[200] = "";
    X509_NAME_oneline(X509_get_subject_name(SSL_CTX_get0_certificate(context)), subject,
                      sizeof subject);
    ngx_log_error(NGX_LOG_EMERG, cycle->log, 0, "hashgrove: the workers cannot sign for %s: %s",
                  subject, problem);
    if (ngx_test_config) {
      ngx_log_stderr(0, "hashgrove: the workers cannot sign for %s: %s", subject, problem);
      result = NGX_ERROR;
    }
  }
  return result;
}
