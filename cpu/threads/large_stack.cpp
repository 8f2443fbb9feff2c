#include "cpu/threads/large_stack.h"

#include <sys/mman.h>

#include <atomic>
#include <cstddef>
#include <exception>
#include <new>

// Calls function(argument) with the stack pointer at `top`. Unlike swapcontext() it makes no system
// call, and it needs no second shadow stack.
extern "C" void hashgrove_switch_stack(void* argument, void (*function)(void*), void* top) noexcept;

asm(R"(
  .pushsection .text
  .p2align 4
  .globl hashgrove_switch_stack
  .hidden hashgrove_switch_stack
  .type hashgrove_switch_stack, %function
hashgrove_switch_stack:
  .cfi_startproc
)"
#ifdef __x86_64__
    R"(
  push %rbp
  .cfi_def_cfa_offset 16
  .cfi_offset %rbp, -16
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  mov %rdx, %rsp
  call *%rsi
  leave
  .cfi_def_cfa %rsp, 8
)"
#else
    R"(
  stp x29, x30, [sp, -16]!
  mov x29, sp
  .cfi_def_cfa x29, 16
  .cfi_offset x29, -16
  .cfi_offset x30, -8
  mov sp, x2
  blr x1
  mov sp, x29
  ldp x29, x30, [sp], 16
  .cfi_def_cfa sp, 0
)"
#endif
    R"(
  ret
  .cfi_endproc
  .size hashgrove_switch_stack, . - hashgrove_switch_stack
  .popsection
)");

// AddressSanitizer must be told of each switch. Without it these are null.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {
[[gnu::weak, gnu::visibility("default")]] void __sanitizer_start_switch_fiber(void**, const void*,
                                                                              size_t);
[[gnu::weak, gnu::visibility("default")]] void __sanitizer_finish_switch_fiber(void*, const void**,
                                                                               size_t*);
}
// NOLINTEND(bugprone-reserved-identifier)

namespace hashgrove::cpu {
namespace {

constexpr size_t kStackBytes = size_t{1} << 20;
// On both sides. Valgrind takes a smaller jump of the stack pointer for a large frame.
constexpr size_t kGuardBytes = size_t{2} << 20;
constexpr size_t kMappedBytes = kStackBytes + 2 * kGuardBytes;

// Without a lock, so that a fork cannot catch one held.
std::atomic<char*> spare_stacks[64];

char* take_stack() {
  for (std::atomic<char*>& spare : spare_stacks) {
    if (spare.load(std::memory_order_relaxed) == nullptr) continue;
    if (char* stack = spare.exchange(nullptr)) return stack;
  }
  void* mapping =
      mmap(nullptr, kMappedBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
  if (mapping == MAP_FAILED) throw std::bad_alloc();
  madvise(mapping, kMappedBytes, MADV_DONTDUMP);  // secrets are hashed on it
  char* stack = static_cast<char*>(mapping) + kGuardBytes;
  if (mprotect(stack, kStackBytes, PROT_READ | PROT_WRITE) == 0) return stack;
  munmap(mapping, kMappedBytes);
  throw std::bad_alloc();
}

void give_back(char* stack) {
  for (std::atomic<char*>& spare : spare_stacks) {
    char* none = nullptr;
    if (spare.compare_exchange_strong(none, stack)) return;
  }
  munmap(stack - kGuardBytes, kMappedBytes);
}

struct Call {
  void (*function)(const void*);
  const void* argument;
  std::exception_ptr failure;
  const void* callers_stack = nullptr;
  size_t callers_stack_bytes = 0;
};

bool sanitized() { return __sanitizer_start_switch_fiber != nullptr; }

[[gnu::no_sanitize_address]] void enter(void* argument) noexcept {
  Call& call = *static_cast<Call*>(argument);
  if (sanitized())
    __sanitizer_finish_switch_fiber(nullptr, &call.callers_stack, &call.callers_stack_bytes);
  try {
    call.function(call.argument);
  } catch (...) {
    call.failure = std::current_exception();
  }
  if (sanitized())
    __sanitizer_start_switch_fiber(nullptr, call.callers_stack, call.callers_stack_bytes);
}

}  // namespace

void call_on_large_stack(void (*function)(const void*), const void* argument) {
  Call call{function, argument};
  char* stack = take_stack();
  void* sanitizer_state = nullptr;
  if (sanitized()) __sanitizer_start_switch_fiber(&sanitizer_state, stack, kStackBytes);
  hashgrove_switch_stack(&call, enter, stack + kStackBytes);
  if (sanitized()) __sanitizer_finish_switch_fiber(sanitizer_state, nullptr, nullptr);
  give_back(stack);
  if (call.failure) std::rethrow_exception(call.failure);
}

}  // namespace hashgrove::cpu
