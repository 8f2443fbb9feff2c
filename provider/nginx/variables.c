#include "variables.h"

#include "host_hooks.h"

ngx_str_t hashgrove_note_names[] = {ngx_string("hashgrove_backend"),
                                    ngx_string("hashgrove_fallback")};

static int note_indexes[kNoteCount] = {-1, -1};
static _Thread_local const SSL* signing;

ngx_int_t hashgrove_notes_start(void) {
  for (ngx_uint_t note = 0; note < kNoteCount; ++note) {
    if (note_indexes[note] < 0)
      note_indexes[note] = SSL_get_ex_new_index(0, NULL, NULL, NULL, NULL);
    if (note_indexes[note] < 0) return NGX_ERROR;
  }
  return NGX_OK;
}

int hashgrove_note(const SSL* ssl, ngx_uint_t note, const char* text) {
  return SSL_get_ex_data(ssl, note_indexes[note]) == NULL &&
         SSL_set_ex_data((SSL*)ssl, note_indexes[note], (void*)text);
}

ngx_int_t hashgrove_get_note(const ngx_connection_t* connection, ngx_variable_value_t* value,
                             ngx_uint_t note) {
  const ngx_ssl_connection_t* tls = connection->ssl;
  u_char* text = tls != NULL ? SSL_get_ex_data(tls->connection, note_indexes[note]) : NULL;
  if (text == NULL || *text == '\0') {
    value->not_found = 1;
  } else {
    *value = (ngx_variable_value_t){.len = ngx_strlen(text), .valid = 1, .data = text};
  }
  return NGX_OK;
}

void hashgrove_expect_signature(const SSL* ssl) { signing = ssl; }

void hashgrove_host_signed(const char* backend) {
  if (signing != NULL) hashgrove_note(signing, kBackendNote, backend);
}
