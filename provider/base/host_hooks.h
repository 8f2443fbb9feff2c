/* What a host may export to hear from the provider, as the nginx module does. The provider looks
 * for each once in a process, when it first has something to say. */
#ifndef HASHGROVE_HOST_HOOKS_H
#define HASHGROVE_HOST_HOOKS_H

/* On any thread. `priority` is one of syslog's. Returns 0 to leave the line to syslog. */
int hashgrove_host_log(int priority, const char* line);

/* On the thread that asked for the signature. The name lives as long as the process. */
void hashgrove_host_signed(const char* backend);

/* Within an async job, before any work. Returns 1 if nobody wants its result any more. */
int hashgrove_host_abandoned(void);

/* Within an async job that has a callback and is about to pause. The job has a time limit, and
 * should be resumed then even if the callback has not been called. */
void hashgrove_host_resume_in(unsigned milliseconds);

/* A key's text parameter: "down" or "overloaded" if a handshake with it would now fail or have to
 * wait for its holder's return, and otherwise empty. Reading it never waits. */
#define HASHGROVE_HANDSHAKE_PROBLEM "hashgrove-handshake-problem"

/* With a user's number after it, a key's text parameter: why its holder would refuse that user's
 * handshakes. It is empty if the holder would not, or cannot be asked now. Reading it may wait. */
#define HASHGROVE_PROBLEM_FOR_USER "hashgrove-problem-for-user-"

#endif
