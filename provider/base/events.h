// What an operator should learn from a log. A line goes to the host if it asks for them, and
// otherwise to syslog. Any thread may call these, on a small stack, and none of them waits.
#pragma once

#include <chrono>
#include <cstdint>

namespace hashgrove {

enum class Event : uint8_t {
  fell_back,      // the CPU did a job that was meant for a GPU or the service
  returned,       // a GPU or the service did one; it leaves a line only after a fall back has
  gpu_lost,       // a GPU went out of service, or none could be started
  fault,          // two computations of one job differed
  store_locked,   // another process has held the key store's lock for long
  audit_failed,   // the service could not write a line of its audit log
  cpu_unit_lost,  // computations kept differing on the CPU
  store_out_of_touch,
  store_restored,
  relay_refused,
};

// Call it each time: it is cheap, and each kind leaves at most one line in 10 seconds. `detail`
// says why, or which back end; it may be null, and it must hold no secret.
void report_event(Event event, const char* detail) noexcept;

// Tells a host that asks which back end made the signature that this thread has just been given.
void report_signer(const char* backend) noexcept;

// As host_hooks.h describes them.
bool host_has_abandoned() noexcept;
void ask_host_to_resume_in(std::chrono::milliseconds time) noexcept;

// The `syslog` setting.
void allow_syslog(bool allowed) noexcept;

// For a program of ours that has a log of its own. `priority` is one of syslog's. It returns 0 to
// leave the line to syslog. Other hosts export the functions of host_hooks.h.
using EventSink = int (*)(int priority, const char* line);
void send_events_to(EventSink sink) noexcept;

}  // namespace hashgrove
