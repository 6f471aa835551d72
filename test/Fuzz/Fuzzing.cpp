//===- Fuzzing.cpp - What the fuzzers share -------------------------------===//
//
// SPDX-License-Identifier: Apache-2.0 WITH LLVM-exception
//
//===----------------------------------------------------------------------===//

#include "Fuzzing.h"

#include "quantopt/Support/Job.h"

#include <sys/mman.h>
#include <unistd.h>

using namespace quantopt;
using namespace quantopt::fuzz;

// libFuzzer links libstdc++ ahead of ASan's runtime. MLIR is not instrumented,
// so it would not undo the poisoning that its headers do.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" const char *__asan_default_options() {
  return "verify_asan_link_order=0:allow_user_poisoning=0:allocator_may_return_"
         "null=1";
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static const Job job{
      .limits = cantFail(Limits::parse("tensor_mb=1,decompressed_mb=1,memory_"
                                       "mb=16,loop_trips=50,nodes=500"))};
  JobScope scope(job);
  tryInput({reinterpret_cast<const char *>(data), size});
  return 0;
}

std::string fuzz::toFile(StringRef bytes) {
  static const int descriptor = memfd_create("input", 0);
  if (ftruncate(descriptor, 0) != 0 ||
      pwrite(descriptor, bytes.data(), bytes.size(), 0) != std::ssize(bytes))
    std::abort();
  return "/proc/self/fd/" + std::to_string(descriptor);
}

int64_t Random::getInteger() {
  static constexpr int64_t kEdges[] = {127,
                                       128,
                                       255,
                                       256,
                                       32767,
                                       65536,
                                       1 << 20,
                                       INT32_MAX,
                                       INT32_MIN,
                                       int64_t(1) << 32,
                                       int64_t(1) << 40,
                                       INT64_MAX,
                                       INT64_MIN,
                                       INT64_MIN + 1};
  return below(4) == 0 ? pick(kEdges) : static_cast<int64_t>(below(9)) - 2;
}

size_t
fuzz::mutateWith(llvm::function_ref<std::string(StringRef, Random &)> mutate,
                 uint8_t *data, size_t size, size_t maxSize, unsigned seed) {
  Random random(seed);
  std::string result =
      mutate({reinterpret_cast<const char *>(data), size}, random);
  if (result.empty() || result.size() > maxSize)
    return LLVMFuzzerMutate(data, size, maxSize);
  return llvm::copy(result, data) - data;
}
