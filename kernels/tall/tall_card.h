// Feeds the pieces of tall jobs to a card. They run at CUDA's default priority, which is its
// lowest, and on few threads: two warps saturate a scheduler, and short jobs run beside them.
#pragma once

#include "cpu/core/contract/gpu_module.h"

namespace hashgrove::tall {

// GpuModule::build_tall.
GpuProblem build_on_card(const GpuInfo& device, TreeJob& job) noexcept;

}  // namespace hashgrove::tall
