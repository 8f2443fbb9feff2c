/* The module's variables in a stream block. */

#include <ngx_config.h>
#include <ngx_core.h>
#include <ngx_stream.h>

#include "variables.h"

static ngx_int_t get_variable(ngx_stream_session_t* session, ngx_stream_variable_value_t* value,
                              uintptr_t note) {
  return hashgrove_get_note(session->connection, value, note);
}

static ngx_int_t add_variables(ngx_conf_t* conf) {
  /* Looked up here, because nginx may load its stream module after this one, or never. */
  ngx_stream_variable_t* (*add_variable)(ngx_conf_t*, ngx_str_t*, ngx_uint_t) =
      dlsym(RTLD_DEFAULT, "ngx_stream_add_variable");
  for (ngx_uint_t note = 0; note < kNoteCount; ++note) {
    ngx_stream_variable_t* variable = add_variable(conf, &hashgrove_note_names[note], 0);
    if (variable == NULL) return NGX_ERROR;
    variable->get_handler = get_variable;
    variable->data = note;
  }
  return NGX_OK;
}

/* Not at preconfiguration, where this module may come before the one that keeps variables. */
static ngx_stream_module_t module_context = {.postconfiguration = add_variables};

ngx_module_t ngx_stream_hashgrove_module = {NGX_MODULE_V1, .ctx = &module_context,
                                            .type = NGX_STREAM_MODULE};
