// Chooses among the suites, each of which is compiled apart.

#include <array>

#include "kernels/device/batch.h"

namespace hashgrove::gpu {

template <>
SuiteKernels suite_kernels<0>();
template <>
SuiteKernels suite_kernels<1>();
template <>
SuiteKernels suite_kernels<2>();
template <>
SuiteKernels suite_kernels<3>();
template <>
SuiteKernels suite_kernels<4>();
template <>
SuiteKernels suite_kernels<5>();

SuiteKernels kernels_for(const Params& params) {
  constexpr std::array kSuites = {suite_kernels<0>, suite_kernels<1>, suite_kernels<2>,
                                  suite_kernels<3>, suite_kernels<4>, suite_kernels<5>};
  return kSuites[params.suite()]();
}

}  // namespace hashgrove::gpu
