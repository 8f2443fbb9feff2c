/* Makes the TLS handshakes of nginx asynchronous, with no patch to it, and shows
 * in its logs what the provider does. */

#include <ngx_config.h>
#include <ngx_core.h>
#include <ngx_http.h>
#include <openssl/provider.h>

#include "contexts.h"
#include "event_log.h"
#include "handshake.h"
#include "variables.h"
#include "wakeup.h"

/* OpenSSL's 32 KB is too little for nginx's callbacks: one regular expression takes as much. */
static const size_t kJobStackBytes = (size_t)256 << 10;

static int refuse_wrong_settings(OSSL_PROVIDER* provider, void* conf) {
  const char* problem = "";
  OSSL_PARAM request[] = {OSSL_PARAM_utf8_ptr("settings-problem", (void*)&problem, 0),
                          OSSL_PARAM_END};
  if (!OSSL_PROVIDER_get_params(provider, request) || *problem == '\0') return 1;
  ngx_log_error(NGX_LOG_EMERG, ((ngx_conf_t*)conf)->log, 0, "hashgrove: %s", problem);
  return 0;
}

static ngx_int_t check_settings(ngx_conf_t* conf) {
  return OSSL_PROVIDER_do_all(NULL, refuse_wrong_settings, conf) ? NGX_OK : NGX_ERROR;
}

static ngx_int_t get_variable(ngx_http_request_t* request, ngx_http_variable_value_t* value,
                              uintptr_t note) {
  return hashgrove_get_note(request->connection, value, note);
}

static ngx_int_t add_variables(ngx_conf_t* conf) {
  for (ngx_uint_t note = 0; note < kNoteCount; ++note) {
    ngx_http_variable_t* variable = ngx_http_add_variable(conf, &hashgrove_note_names[note], 0);
    if (variable == NULL) return NGX_ERROR;
    variable->get_handler = get_variable;
    variable->data = note;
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

static ngx_int_t init_module(ngx_cycle_t* cycle) {
  return hashgrove_notes_start() == NGX_OK ? hashgrove_hook_contexts(cycle) : NGX_ERROR;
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

static ngx_http_module_t module_context = {.preconfiguration = add_variables,
                                           .postconfiguration = check_settings};

ngx_module_t ngx_http_hashgrove_module = {NGX_MODULE_V1,
                                          .ctx = &module_context,
                                          .type = NGX_HTTP_MODULE,
                                          .init_module = init_module,
                                          .init_process = init_process,
                                          .exit_process = exit_process};
