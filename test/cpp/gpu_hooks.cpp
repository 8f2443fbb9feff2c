// Lets the fault test reach the plan inside its own build of the CUDA module.

#include "cpu/core/contract/fault_injection.h"

extern "C" [[gnu::visibility("default")]] hashgrove::FaultPlan* const hashgrove_fault_plan =
    &hashgrove::fault_plan;
