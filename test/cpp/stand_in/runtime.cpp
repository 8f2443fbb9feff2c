// Cards, memory, streams and graphs, in the host's memory.

#include <pthread.h>

#include <cstring>
#include <map>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "test/cpp/stand_in/cuda_runtime_api.h"
#include "test/cpp/stand_in/machine.h"

using hashgrove::stand_in::Card;
using hashgrove::stand_in::Kernel;

hashgrove::stand_in::Machine hashgrove_stand_in;

struct CUstream_st {
  Card* card;
  std::vector<Kernel> pending;
  size_t capture_start = 0;
};
struct CUevent_st {
  cudaStream_t stream = nullptr;
  bool queried = false;
};
struct CUgraph_st {
  std::vector<Kernel> kernels;
};
struct CUgraphExec_st : CUgraph_st {};

namespace {

auto& machine = hashgrove_stand_in;
thread_local int current = 0;

// For tests of whole programs, which cannot reach the machine.
[[maybe_unused]] const bool kMiscounts = [] {
  const bool asked = secure_getenv("HG_STAND_IN_MISCOUNTS") != nullptr;
  if (asked) machine.cards[0].miscounts_from = 0;
  return asked;
}();

struct Allocations {
  std::mutex mutex;
  std::map<void*, std::pair<Card*, size_t>> blocks;
};
auto& allocations = *new Allocations;

// Each call that a host's thread could come to make passes here.
Card& current_card() {
  char name[16] = {};
  pthread_getname_np(pthread_self(), name, sizeof name);
  if (!std::string_view(name).starts_with("hashgrove-")) ++machine.misplaced_calls;
  return machine.cards[current];
}

cudaError_t on_current_card(bool succeeds = true) {
  return current_card().answers && succeeds ? cudaSuccess : cudaErrorUnknown;
}

template <class Resource>
cudaError_t destroy(Resource* resource) {
  delete resource;
  return on_current_card();
}

}  // namespace

void hashgrove::stand_in::launch(cudaStream_t stream, Kernel kernel) {
  if (&current_card() != stream->card) ++machine.misplaced_calls;
  stream->pending.push_back(std::move(kernel));
}

const char* cudaGetErrorString(cudaError_t error) {
  return error == cudaErrorLaunchFailure ? "unspecified launch failure" : "unknown error";
}

cudaError_t cudaGetLastError() { return cudaSuccess; }

cudaError_t cudaGetDeviceCount(int* count) {
  machine.driver_was_asked = true;
  while (machine.driver_hangs) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  *count = machine.card_count;
  return machine.booting ? cudaErrorSystemNotReady : cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  *properties = {"Stand-in", 9, 0, machine.multiprocessors, machine.cards[device].memory};
  return machine.cards[device].answers ? cudaSuccess : cudaErrorUnknown;
}

cudaError_t cudaDeviceGetAttribute(int* value, unsigned, int) {
  *value = 1;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  current = device;
  return machine.cards[device].taken ? cudaErrorDevicesUnavailable : on_current_card();
}

cudaError_t cudaMalloc(void** memory, size_t bytes) {
  Card& card = current_card();
  const std::lock_guard lock(allocations.mutex);
  if (card.used + bytes > card.memory) return cudaErrorMemoryAllocation;
  *memory = std::malloc(bytes);
  allocations.blocks[*memory] = {&card, bytes};
  card.used += bytes;
  return cudaSuccess;
}

cudaError_t cudaFree(void* memory) {
  const std::lock_guard lock(allocations.mutex);
  const auto [card, bytes] = allocations.blocks.extract(memory).mapped();
  card->used -= bytes;
  return cudaFreeHost(memory);
}

cudaError_t cudaHostAlloc(void** memory, size_t bytes, unsigned) {
  *memory = std::malloc(bytes);
  return cudaSuccess;
}

cudaError_t cudaFreeHost(void* memory) {
  std::free(memory);
  return on_current_card();
}

cudaError_t cudaHostRegister(void*, size_t, unsigned) { return on_current_card(machine.can_pin); }
cudaError_t cudaHostUnregister(void*) { return on_current_card(); }

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, unsigned,
                            cudaStream_t stream) {
  hashgrove::stand_in::launch(stream, [=](Card&) {
    std::memcpy(to, from, bytes);
    return cudaSuccess;
  });
  return cudaSuccess;
}

// Only the benchmark's hash loop uses it, and the stand-in has no rate to report.
cudaError_t cudaMemset(void*, int, size_t) { return cudaErrorUnknown; }

cudaError_t cudaMemsetAsync(void* memory, int value, size_t bytes, cudaStream_t stream) {
  hashgrove::stand_in::launch(stream, [=](Card&) {
    std::memset(memory, value, bytes);
    return cudaSuccess;
  });
  return cudaSuccess;
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned, int) {
  *stream = new CUstream_st{&current_card()};
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) { return destroy(stream); }

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  for (const Kernel& kernel : std::exchange(stream->pending, {})) {
    if (const cudaError_t error = kernel(*stream->card)) return error;
  }
  return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) {
  *event = new CUevent_st;
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) { return destroy(event); }

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  *event = {stream};
  return cudaSuccess;
}

cudaError_t cudaEventQuery(cudaEvent_t event) {
  return std::exchange(event->queried, true) ? cudaEventSynchronize(event) : cudaErrorNotReady;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) { return cudaStreamSynchronize(event->stream); }

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, unsigned) {
  stream->capture_start = stream->pending.size();
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  const auto captured = std::span(stream->pending).subspan(stream->capture_start);
  *graph = new CUgraph_st{{captured.begin(), captured.end()}};
  stream->pending.resize(stream->capture_start);
  return cudaSuccess;
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph, unsigned) {
  *executable = new CUgraphExec_st{*graph};
  ++machine.graphs;
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  for (const Kernel& kernel : executable->kernels) hashgrove::stand_in::launch(stream, kernel);
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) { return destroy(graph); }

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  --machine.graphs;
  return destroy(executable);
}
