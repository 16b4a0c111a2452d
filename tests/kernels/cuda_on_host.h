// Enough of CUDA to run the kernels on the host. The threads of a warp, or of a larger team, are coroutines. Each
// shuffle, vote or synchronisation is a barrier among them, so a thread that skips one is caught.
#include <cmath>
#include <cstring>
#include <type_traits>
#include <ucontext.h>
#include <utility>
#include <vector>

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __shared__ static

using std::fabs, std::fmax, std::fmin, std::sqrt;

static struct { unsigned x; } threadIdx, blockIdx, blockDim;

namespace warp {
constexpr int MOST = 1024, STACK = 1 << 16;
static int SIZE;
static ucontext_t scheduler, threads[MOST];
static double offered[MOST], published[MOST];
static int site[MOST];  // the line at which each thread waits; 0 once it has returned

static void meet(double value, int line) {
    const int lane = threadIdx.x % SIZE;
    offered[lane] = value, site[lane] = line;
    swapcontext(&threads[lane], &scheduler);
}

static int first_lane() { return threadIdx.x % SIZE / 32 * 32; }

template <class Number>
Number read(Number value, int lane, int line) { return meet(value, line), published[first_lane() + lane]; }

static bool any(bool condition, int line) {
    meet(condition, line);
    for (int lane = 0; lane < 32; ++lane) if (published[first_lane() + lane]) return true;
    return false;
}

static bool run(void (*body)(), unsigned first_thread) {
    static std::vector<char> stacks(SIZE * STACK);
    for (int lane = 0; lane < SIZE; ++lane) {
        getcontext(&threads[lane]);
        threads[lane].uc_stack.ss_sp = &stacks[lane * STACK], threads[lane].uc_stack.ss_size = STACK;
        threads[lane].uc_link = &scheduler;
        makecontext(&threads[lane], body, 0);
    }
    do {
        for (int lane = 0; lane < SIZE; ++lane) {
            threadIdx.x = first_thread + lane, site[lane] = 0;
            swapcontext(&scheduler, &threads[lane]);
        }
        for (int lane = 0; lane < SIZE; ++lane) if (site[lane] != site[0]) return false;
        std::memcpy(published, offered, SIZE * sizeof(double));
    } while (site[0]);
    return true;
}

static void** arguments;

template <class... Types, std::size_t... Places>
void call(void (*kernel)(Types...), std::index_sequence<Places...>) { kernel(*(Types*)arguments[Places]...); }

// Returns 1 unless `kinds` lists the kernel's parameters, and 2 if a warp diverged at a barrier.
template <auto kernel, class... Types>
int launch(void (*)(Types...), unsigned n_blocks, unsigned block, void** values, const char* kinds, int team) {
    const char expected[] = {(
        !std::is_pointer_v<Types> ? '#'
        : std::is_floating_point_v<std::remove_pointer_t<Types>> ? (sizeof(std::remove_pointer_t<Types>) == 8 ? 'd' : 'f')
        : char('0' + sizeof(std::remove_pointer_t<Types>)))..., 0};
    if (std::strcmp(expected, kinds)) return 1;
    SIZE = team > 32 ? team : 32, arguments = values, blockDim.x = block;
    for (blockIdx.x = 0; blockIdx.x < n_blocks; ++blockIdx.x)
        for (unsigned first = 0; first < block; first += SIZE)
            if (!run([] { call(kernel, std::index_sequence_for<Types...>()); }, first)) return 2;
    return 0;
}
}  // namespace warp

#define __shfl_xor_sync(mask, value, distance) warp::read(value, (threadIdx.x % 32) ^ (distance), __LINE__)
#define __shfl_sync(mask, value, lane, width) warp::read(value, threadIdx.x % 32 / (width) * (width) + (lane), __LINE__)
#define __any_sync(mask, condition) warp::any(condition, __LINE__)

#define __syncthreads() warp::meet(0, __LINE__)

template <class Number>
Number rsqrt(Number value) { return 1 / std::sqrt(value); }

static float __int_as_float(int bits) {
    float value;
    return std::memcpy(&value, &bits, sizeof value), value;
}

#define EXPORT(kernel, team)                                                                 \
    extern "C" int launch(unsigned n_blocks, unsigned block, void** values, const char* kinds) { \
        return warp::launch<kernel>(kernel, n_blocks, block, values, kinds, team);           \
    }
