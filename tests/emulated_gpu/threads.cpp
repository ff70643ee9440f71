// Runs a grid on one processor. Each CUDA thread is a fibre, which runs until it must wait for others.
//
// A warp runs as far as it can before the next begins, and the order of the warps turns round at each barrier and each
// block. So a missing barrier gives wrong values, and the same ones every time. ThreadSanitizer is told that each fibre
// is a thread, and that only barriers order them. It cannot see a race between blocks, which take turns.
#include <ucontext.h>

#include <cstdio>
#include <cstdlib>
#include <utility>

#include "cuda_runtime.h"

#ifdef WATCHING_RACES
#include <sanitizer/tsan_interface.h>
#define WHEN_WATCHING(...) __VA_ARGS__
#else
#define WHEN_WATCHING(...)
#endif

dim3 threadIdx, blockIdx;

namespace emulated {
namespace {

constexpr unsigned kWarp = 32, kMostThreads = 1024, kMostRows = 65535;

enum class State { kReady, kAtShuffle, kAtBarrier, kDone };

struct Fibre {
  ucontext_t context;
  void* watched;
  char stack[32 << 10];
};

struct Thread {
  State state;
  Fibre* fibre;  // none until it has begun
  unsigned shuffles, barriers;
  uint64_t offered[2];  // in turns, since a lane may offer its next before the others have read its last
};

Fibre fibres[kMostThreads], scheduler;
Thread threads[kMostThreads];
const Work* body;
cudaError_t last_error;
bool backwards;
[[maybe_unused]] char block_began, block_ended, barrier_passed[2];  // addresses that ThreadSanitizer orders by

void switch_fibre(Fibre& from, Fibre& to) {
  WHEN_WATCHING(__tsan_switch_to_fiber(to.watched, __tsan_switch_to_fiber_no_sync));
  swapcontext(&from.context, &to.context);
}

void wait_in(State state) {
  Thread& self = threads[threadIdx.x];
  self.state = state;
  switch_fibre(*self.fibre, scheduler);
}

void serve_threads() {
  for (;;) {
    WHEN_WATCHING(__tsan_acquire(&block_began));
    (*body)();
    WHEN_WATCHING(__tsan_release(&block_ended));
#ifndef WATCHING_RACES
    // Most kernels never wait, and a switch costs more than one of their threads. So the fibre takes the next lane.
    if (Thread* self = &threads[threadIdx.x]; (threadIdx.x + 1) % kWarp != 0 && !self[1].fibre) {
      self->state = State::kDone;
      self[1].fibre = self->fibre;
      ++threadIdx.x;
      continue;
    }
#endif
    wait_in(State::kDone);
  }
}

void resume(unsigned index) {
  Fibre*& fibre = threads[index].fibre;
  if (!fibre) fibre = &fibres[index];
  if (!fibre->context.uc_link) {
    getcontext(&fibre->context);
    fibre->context.uc_stack = {fibre->stack, 0, sizeof fibre->stack};
    fibre->context.uc_link = &scheduler.context;
    makecontext(&fibre->context, serve_threads, 0);
    WHEN_WATCHING(fibre->watched = __tsan_create_fiber(0));
  }
  threadIdx.x = index;
  switch_fibre(scheduler, *fibre);
}

// Makes those threads ready, if they wait in that state. Returns whether any did.
bool release(Thread* first, unsigned count, State state) {
  const unsigned waiting = std::count_if(first, first + count, [&](const Thread& each) { return each.state == state; });
  if (waiting != 0 && waiting != count) fail("some threads wait for others that never come");
  for (unsigned i = 0; i < waiting; ++i) first[i].state = State::kReady;
  return waiting != 0;
}

void run_warp(unsigned first) {
  do {
    for (unsigned index = first; index < first + kWarp; ++index)
      if (threads[index].state == State::kReady) resume(index);
  } while (release(&threads[first], kWarp, State::kAtShuffle));
}

void run_block(unsigned count) {
  std::fill_n(threads, count, Thread{});
  WHEN_WATCHING(scheduler.watched = __tsan_get_current_fiber(), __tsan_release(&block_began));
  do {
    backwards = !backwards;
    for (unsigned first = 0; first < count; first += kWarp) run_warp(backwards ? count - kWarp - first : first);
  } while (release(threads, count, State::kAtBarrier));
  WHEN_WATCHING(__tsan_acquire(&block_ended));
}

}  // namespace

void fail(const char* why) {
  std::fprintf(stderr, "emulated GPU: %s\n", why);
  std::abort();
}

void queue_grid(dim3 grid, dim3 block, cudaStream_t stream, Work thread) {
  if (block.x % kWarp != 0 || block.y * block.z * grid.z != 1) fail("only flat blocks of whole warps can run here");
  if (grid.x == 0 || grid.y == 0 || grid.y > kMostRows || block.x == 0 || block.x > kMostThreads) {
    last_error = cudaErrorInvalidConfiguration;
    return;
  }
  queue(stream, [=] {
    body = &thread;
    for (unsigned index = grid.x * grid.y; index-- > 0;) {  // no order is promised
      blockIdx = {index % grid.x, index / grid.x, 0};
      run_block(block.x);
    }
  });
}

uint64_t shuffle_down(uint64_t value, int lanes) {
  const unsigned index = threadIdx.x, turn = threads[index].shuffles++ % 2;
  threads[index].offered[turn] = value;
  wait_in(State::kAtShuffle);
  return index % kWarp + lanes < kWarp ? threads[index + lanes].offered[turn] : value;
}

}  // namespace emulated

cudaError_t cudaGetLastError() { return std::exchange(emulated::last_error, cudaSuccess); }

void __syncthreads() {
  [[maybe_unused]] char* passed = &emulated::barrier_passed[emulated::threads[threadIdx.x].barriers++ % 2];
  WHEN_WATCHING(__tsan_release(passed));
  emulated::wait_in(emulated::State::kAtBarrier);
  WHEN_WATCHING(__tsan_acquire(passed));
}
