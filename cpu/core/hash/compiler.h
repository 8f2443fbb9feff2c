// What lets one text compile for scalars, SIMD vectors and CUDA.
#pragma once

#ifdef __CUDACC__
#define HG_SHARED __host__ __device__
#define HG_INLINE __device__ __forceinline__
#define HG_UNROLL _Pragma("unroll")
#define HG_NO_UNROLL _Pragma("unroll 1")
#elif defined(HASHGROVE_INSTRUMENTED)
// Forced inlining makes a sanitizer build many times slower to compile.
#define HG_SHARED
#define HG_INLINE inline
#define HG_UNROLL
#define HG_NO_UNROLL
#else
#define HG_SHARED
#define HG_INLINE inline __attribute__((always_inline))
#define HG_UNROLL _Pragma("GCC unroll 32")
#define HG_NO_UNROLL _Pragma("GCC unroll 1")
#endif

// For SHA-2. GCC optimises a forced function anew inside each layer of its callers, which doubles
// the time to compile. The kernels' build raises its limits, so it inlines the rounds once.
// Keccak would lose 2 to 4% with AVX-512.
#if defined(__CUDACC__) || defined(__clang__)
#define HG_LATE_INLINE HG_INLINE
#else
#define HG_LATE_INLINE inline
#endif

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "Hashgrove needs a little-endian target");
