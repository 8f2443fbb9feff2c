// Owning wrappers for CUDA's resources. Errors are exceptions up to the module's edge.
#pragma once

#include <cuda_runtime_api.h>

#include <exception>
#include <memory>

#include "cpu/core/contract/gpu_module.h"

namespace hashgrove::gpu {

class CudaError : public std::exception {
 public:
  explicit CudaError(cudaError_t code) : code_(code) {}

  const char* what() const noexcept override { return problem().text; }

  GpuProblem problem() const noexcept {
    switch (code_) {
      case cudaErrorInsufficientDriver:
        return GpuProblem::lasting("no NVIDIA driver, or one too old for this build");
      case cudaErrorNoDevice:
        return GpuProblem::lasting("the NVIDIA driver finds no GPU");
      case cudaErrorMemoryAllocation:
        return kGpuOutOfMemory;
      case cudaErrorDevicesUnavailable:
        return kGpuTaken;
      case cudaErrorSystemNotReady:
        return kGpuNotReady;
      case cudaErrorNoKernelImageForDevice:
        return GpuProblem::lasting(
            "this build has no code for the GPU; see CMAKE_CUDA_ARCHITECTURES");
      default:
        return GpuProblem::lasting(cudaGetErrorString(code_));
    }
  }

 private:
  cudaError_t code_;
};

inline void check(cudaError_t code) {
  if (code == cudaSuccess) return;
  cudaGetLastError();  // or a later launch would report it as its own
  throw CudaError(code);
}

// The problem that `body` returns or throws.
template <class Body>
GpuProblem guarded(const Body& body) noexcept {
  try {
    return body();
  } catch (const CudaError& error) {
    return error.problem();
  } catch (const std::exception&) {
    return kNoRoomForGpu;
  }
}

// For CUDA calls on behalf of the host's threads, whose stacks may be small and whose current
// context is not ours to change. False, with nothing done, if no thread can start.
template <class Body>
bool on_device(int number, const Body& body) noexcept {
  try {
    Thread("hashgrove-gpu", [&] {
      cudaSetDevice(number);
      body();
    }).join();
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

template <auto Release>
struct Releaser {
  template <class Resource>
  void operator()(Resource* resource) const {
    Release(resource);
  }
};

using DeviceMemory = std::unique_ptr<uint8_t, Releaser<cudaFree>>;
using PinnedMemory = std::unique_ptr<uint8_t, Releaser<cudaFreeHost>>;
using Stream = std::unique_ptr<CUstream_st, Releaser<cudaStreamDestroy>>;
using Event = std::unique_ptr<CUevent_st, Releaser<cudaEventDestroy>>;
using GraphExec = std::unique_ptr<CUgraphExec_st, Releaser<cudaGraphExecDestroy>>;

inline DeviceMemory allocate_device(size_t bytes) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, bytes));
  return DeviceMemory(static_cast<uint8_t*>(memory));
}

inline PinnedMemory allocate_pinned(size_t bytes) {
  void* memory = nullptr;
  check(cudaHostAlloc(&memory, bytes, cudaHostAllocMapped));
  return PinnedMemory(static_cast<uint8_t*>(memory));
}

inline Stream create_stream(int priority = 0) {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, priority));
  return Stream(stream);
}

inline Event create_event(unsigned flags) {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, flags));
  return Event(event);
}

template <class Launch>
GraphExec record_graph(cudaStream_t stream, const Launch& launch) {
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeRelaxed));
  launch();
  cudaGraph_t graph = nullptr;
  check(cudaStreamEndCapture(stream, &graph));
  const std::unique_ptr<CUgraph_st, Releaser<cudaGraphDestroy>> owner(graph);
  check(cudaGetLastError());  // or the graph would lack a kernel for good
  cudaGraphExec_t executable = nullptr;
  check(cudaGraphInstantiate(&executable, graph, cudaGraphInstantiateFlagUseNodePriority));
  return GraphExec(executable);
}

}  // namespace hashgrove::gpu
