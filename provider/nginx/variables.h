/* What the module notes of a connection's handshake, for its variables. */
#ifndef HASHGROVE_NGINX_VARIABLES_H
#define HASHGROVE_NGINX_VARIABLES_H

#include <ngx_config.h>
#include <ngx_core.h>

enum { kBackendNote, kFallbackNote, kNoteCount };

extern ngx_str_t hashgrove_note_names[kNoteCount];

ngx_int_t hashgrove_notes_start(void);

/* The text must live as long as the process. Returns 0, and keeps the old one, if there is one. */
int hashgrove_note(const SSL* ssl, ngx_uint_t note, const char* text);
ngx_int_t hashgrove_get_note(const ngx_connection_t* connection, ngx_variable_value_t* value,
                             ngx_uint_t note);

/* Whose the provider's next signature is; NULL if that is not known. */
void hashgrove_expect_signature(const SSL* ssl);

#endif
