#pragma once

#include "platform/parallel.hpp"
#include "tensor/byte_source.hpp"

// How the loops over a weight use the processor.
namespace onnxslim::quantize {

/// About this many numbers are worth a thread.
constexpr int64_t kNumbersPerTask = int64_t{1} << 18;

/// A recipe whose `read` uses several threads, and which is therefore streamed in large pieces.
class ParallelSource : public ByteSource {
 public:
  /// Reading is cheapest from a multiple of `unit` bytes to another.
  ParallelSource(uint64_t size, const ByteSource& base, uint64_t unit = 1)
      : ByteSource(size, base.depth() + 1), unit_(unit) {}

  void stream(const ByteSink& sink) const final;

 private:
  uint64_t unit_;
};

#if defined(__x86_64__) && !defined(_WIN32)  // GCC for Windows does not align the stack for AVX
template <auto Loop, typename... Arguments>
[[gnu::target("avx2"), gnu::flatten]] void compiledForAvx2(Arguments... arguments) {
  Loop(arguments...);
}

template <auto Loop, typename... Arguments>
[[gnu::target("avx512f"), gnu::flatten]] void compiledForAvx512(Arguments... arguments) {
  Loop(arguments...);
}
#endif

/// Runs a loop that the compiler vectorizes, with the widest vectors that pay on this processor. The results are the
/// same everywhere, since the build fuses no multiplication with an addition.
template <auto Loop, typename... Arguments>
void vectorized(Arguments... arguments) {
#if defined(__x86_64__) && !defined(_WIN32)
  if (__builtin_cpu_supports("avx2")) return compiledForAvx2<Loop>(arguments...);
#endif
  Loop(arguments...);
}

/// For a loop that only computes, and so gains from AVX-512. `WideLoop` is its form for that, with the same results.
template <auto Loop, auto WideLoop, typename... Arguments>
void vectorizedWidely(Arguments... arguments) {
#if defined(__x86_64__) && !defined(_WIN32)
  if (__builtin_cpu_supports("avx512f")) return compiledForAvx512<WideLoop>(arguments...);
#endif
  vectorized<Loop>(arguments...);
}

}  // namespace onnxslim::quantize
