// A libcuda.so.1 with one device, for NVIDIA's own bindings to load.
//
// Nothing that is queued runs until its stream is waited for, so a result that is read too early is stale. A graph
// replays what was queued in its capture, and none of the host's code. Each allocation is its own, of the exact size.
#include <dlfcn.h>

#include <cstdlib>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "cuda_runtime.h"

using Graph = std::vector<emulated::Work>;

struct EmulatedStream {
  Graph queued;
  Graph* capture = nullptr;
  bool capture_failed = false;
};

namespace {

// CUDA's own numbers.
enum Status { kSuccess = 0, kInvalidValue = 1, kInvalidContext = 201, kCaptureUnsupported = 900, kCaptureFailed = 901 };
enum Attribute { kMultiprocessors = 16, kMajor = 75, kMinor = 76 };
constexpr int kVersion = 12060;  // JetPack 6's
constexpr size_t kAlignment = 256;

class Heap {
 public:
  Status allocate(char** address, size_t size) {
    if (size == 0 || posix_memalign(reinterpret_cast<void**>(address), kAlignment, size)) return kInvalidValue;
    std::memset(*address, 0xff, size);  // NaN, as a float
    sizes_[*address] = size;
    return kSuccess;
  }

  Status free(char* address) {
    if (!sizes_.erase(address)) return kInvalidValue;
    std::free(address);
    return kSuccess;
  }

  bool holds(char* address, size_t size) const {
    auto after = sizes_.upper_bound(address);
    return after != sizes_.begin() && address + size <= std::prev(after)->first + std::prev(after)->second;
  }

 private:
  std::map<char*, size_t> sizes_;
};

Heap device, pinned;
std::vector<cudaStream_t> streams;
std::map<std::string, int> counts;
thread_local void* context;
thread_local cudaStream_t capturing;

void finish(cudaStream_t stream) {
  for (const auto& work : std::exchange(stream->queued, {})) work();
}

// For a call that waits for the device, and so spoils a capture.
Status may_wait() {
  if (!context) return kInvalidContext;
  if (!capturing) return kSuccess;
  capturing->capture_failed = true;
  return kCaptureUnsupported;
}

Status allocate(Heap& heap, char** address, size_t size) {
  ++counts["allocations"];
  const Status status = may_wait();
  return status ? status : heap.allocate(address, size);
}

Status release(Heap& heap, char* address) {
  if (const Status status = may_wait()) return status;
  for (cudaStream_t stream : streams) finish(stream);
  return heap.free(address);
}

Status copy(char* on_device, char* on_host, size_t size, bool is_upload, cudaStream_t stream) {
  if (!context) return kInvalidContext;
  emulated::queue(stream, [=] {
    if (!device.holds(on_device, size) || !pinned.holds(on_host, size)) emulated::fail("a copy outside live memory");
    ++counts[is_upload ? "uploads" : "downloads"];
    std::memcpy(is_upload ? on_device : on_host, is_upload ? on_host : on_device, size);
  });
  return kSuccess;
}

}  // namespace

void emulated::queue(cudaStream_t stream, Work work) {
  if (!stream || !context) fail("work on the default stream, or with no context");
  if (!stream->capture) ++counts["launches"];
  (stream->capture ? *stream->capture : stream->queued).push_back(std::move(work));
}

extern "C" {

int cuGetProcAddress_v2(const char* name, void** function, int, uint64_t, void*) {
  static void* const self = dlopen("libcuda.so.1", RTLD_NOW);
  *function = dlsym(self, name);
  return kSuccess;
}

int cuInit(unsigned) { return kSuccess; }
int cuDriverGetVersion(int* version) { return *version = kVersion, kSuccess; }
int cuDeviceGet(int* number, int) { return *number = 0, kSuccess; }
int cuDeviceGetName(char* name, int size, int) { return std::strncpy(name, "Emulated", size), kSuccess; }
int cuDevicePrimaryCtxRetain(void** primary, int) { return *primary = &device, kSuccess; }
int cuCtxSetCurrent(void* current) { return context = current, kSuccess; }

int cuDeviceGetAttribute(int* value, int attribute, int) {
  const std::map<int, int> known = {{kMultiprocessors, 1}, {kMajor, 8}, {kMinor, 7}};
  if (!known.count(attribute)) return kInvalidValue;
  *value = known.at(attribute);
  return kSuccess;
}

int cuStreamCreate(cudaStream_t* stream, unsigned) {
  if (!context) return kInvalidContext;
  streams.push_back(*stream = new EmulatedStream);
  return kSuccess;
}

int cuStreamSynchronize(cudaStream_t stream) {
  if (const Status status = may_wait()) return status;
  ++counts["waits"];
  finish(stream);
  return kSuccess;
}

int cuMemAlloc(char** address, size_t size) { return allocate(device, address, size); }
int cuMemAllocHost(char** address, size_t size) { return allocate(pinned, address, size); }
int cuMemFree(char* address) { return release(device, address); }
int cuMemFreeHost(char* address) { return release(pinned, address); }
int cuMemcpyHtoDAsync(char* to, char* from, size_t size, cudaStream_t stream) { return copy(to, from, size, true, stream); }
int cuMemcpyDtoHAsync(char* to, char* from, size_t size, cudaStream_t stream) { return copy(from, to, size, false, stream); }

int cuStreamBeginCapture(cudaStream_t stream, int) {
  if (const Status status = may_wait()) return status;
  stream->capture = new Graph;
  capturing = stream;
  return kSuccess;
}

int cuStreamEndCapture(cudaStream_t stream, Graph** graph) {
  if (stream != std::exchange(capturing, nullptr)) return kInvalidValue;
  *graph = std::exchange(stream->capture, nullptr);
  return std::exchange(stream->capture_failed, false) ? kCaptureFailed : kSuccess;
}

int cuGraphInstantiateWithFlags(Graph** executable, Graph* graph, uint64_t) {
  *executable = new Graph(*graph);
  return kSuccess;
}

int cuGraphLaunch(Graph* executable, cudaStream_t stream) {
  if (const Status status = may_wait()) return status;
  emulated::queue(stream, [graph = *executable] {
    for (const auto& work : graph) work();
  });
  return kSuccess;
}

int cuGraphDestroy(Graph* graph) { return delete graph, kSuccess; }
int cuGraphExecDestroy(Graph* executable) { return delete executable, kSuccess; }

// For the stand-in TensorRT, and for the tests.
void emulated_queue(cudaStream_t stream, void (*work)()) { emulated::queue(stream, work); }
bool emulated_is_on_device(char* address, size_t size) { return device.holds(address, size); }
int emulated_take_count(const char* name) { return std::exchange(counts[name], 0); }
}
