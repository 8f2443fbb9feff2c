/* What a host may export to hear from the provider, as the nginx module does. The provider looks
 * for each once in a process, when it first has something to say. */
#ifndef HASHGROVE_HOST_HOOKS_H
#define HASHGROVE_HOST_HOOKS_H

/* On any thread. `priority` is one of syslog's. Returns 0 to leave the line to syslog. */
int hashgrove_host_log(int priority, const char* line);

/* On the thread that asked for the signature. The name lives as long as the process. */
void hashgrove_host_signed(const char* backend);

#endif
