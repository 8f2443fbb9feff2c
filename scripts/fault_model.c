/* Preloaded by fault_model.py. Once the process has used FLIP_AFTER_US microseconds of CPU time, it
 * flips one bit of a vector register, chosen by FLIP_BIT, in the thread that is running. It notes
 * that in the file FLIP_LOG, and so does each line that Hashgrove would have left in syslog. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier) */
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

static unsigned long chosen_bit;
static int log_file = -1;

static void note(const char* text) {
  if (write(log_file, text, strlen(text)) < 0) _exit(125);
}

#ifdef __x86_64__
#include <cpuid.h>

/* The parts of the XSAVE area with vector registers: XMM, the rest of YMM and of ZMM, ZMM16 to 31.
 */
static struct Part {
  unsigned number, size, offset;
} parts[] = {{1, 256, 160}, {2, 0, 0}, {6, 0, 0}, {7, 0, 0}};
enum { kParts = sizeof parts / sizeof *parts, kPartsInUse = 512 };

static void find_registers(void) {
  unsigned unused = 0;
  for (struct Part* part = parts + 1; part != parts + kParts; ++part)
    __get_cpuid_count(13, part->number, &part->size, &part->offset, &unused, &unused);
}

/* Half of the flips go to XMM, since the code that hashes a message may use nothing wider. */
static uint8_t* register_byte(ucontext_t* context, unsigned long choice) {
  uint8_t* area = (uint8_t*)context->uc_mcontext.fpregs;
  const int wide = choice % 2 == 1;
  unsigned sizes[kParts];
  unsigned total = 0;
  for (int i = 0; i < kParts; ++i) {
    const int in_use = area[kPartsInUse] >> parts[i].number & 1;
    sizes[i] = i == 0 || (wide && in_use) ? parts[i].size : 0;
    total += sizes[i];
  }
  int i = 0;
  for (choice = choice / 2 % total; choice >= sizes[i]; ++i) choice -= sizes[i];
  return area + parts[i].offset + choice;
}
#else
static void find_registers(void) {}

static uint8_t* register_byte(ucontext_t* context, unsigned long choice) {
  struct fpsimd_context* saved = (struct fpsimd_context*)context->uc_mcontext.__reserved;
  return (uint8_t*)saved->vregs + choice % sizeof saved->vregs;
}
#endif

static void flip(int number, siginfo_t* details, void* context) {
  (void)number, (void)details;
  *register_byte(context, chosen_bit / 8) ^= 1U << chosen_bit % 8;
  note("flipped\n");
}

/* Hashgrove's threads block every signal, and would never be struck. */
int pthread_sigmask(int how, const sigset_t* wanted, sigset_t* before) {
  int (*real)(int, const sigset_t*, sigset_t*) = NULL;
  *(void**)&real = dlsym(RTLD_NEXT, "pthread_sigmask");
  if (wanted == NULL) return real(how, wanted, before);
  sigset_t set = *wanted;
  sigdelset(&set, SIGPROF);
  return real(how, &set, before);
}

int hashgrove_host_log(int priority, const char* line) {
  (void)priority;
  note(line);
  return 1;
}

static unsigned long number_in(const char* name) {
  const char* text = getenv(name);
  return text != NULL ? strtoul(text, NULL, 10) : 0;
}

__attribute__((constructor)) static void arm(void) {
  const char* path = getenv("FLIP_LOG");
  if (path == NULL) return;
  log_file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0600);
  chosen_bit = number_in("FLIP_BIT");
  find_registers();
  const struct sigaction action = {.sa_sigaction = flip, .sa_flags = SA_SIGINFO | SA_RESTART};
  sigaction(SIGPROF, &action, NULL);
  const long delay = (long)number_in("FLIP_AFTER_US");
  const struct itimerval once = {.it_value = {delay / 1000000, delay % 1000000}};
  setitimer(ITIMER_PROF, &once, NULL);
}
