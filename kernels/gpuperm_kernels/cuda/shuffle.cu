// The rearrangements of ../cpu/shuffle.py, bit for bit, with a thread for each. The launcher defines VALUE.

typedef long long Index;
typedef unsigned long long Word;

constexpr Word GOLDEN = 0x9E3779B97F4A7C15ULL;

__device__ __forceinline__ Word scramble(Word state) {
    state = (state ^ (state >> 30)) * 0xBF58476D1CE4E5B9ULL;
    state = (state ^ (state >> 27)) * 0x94D049BB133111EBULL;
    return state ^ (state >> 31);
}

// out is (length, count), so that neighbouring threads write neighbouring addresses.
extern "C" __global__ void shuffle(
    const VALUE* rows, const Index* which, const Index* counters, const unsigned* stratum_starts, VALUE* out,
    Word key, Index length, Index count
) {
    const Index k = blockIdx.x * (Index)blockDim.x + threadIdx.x;
    if (k >= count) return;
    const Word state = scramble(key + counters[k] * GOLDEN);
    const Index half = (length + 1) / 2;
    const VALUE* source = rows + which[k] * length;
    for (Index i = 0; i < length; ++i) {
        const Word word = scramble(state + ((i < half ? i : i - half) + 1) * GOLDEN);
        const Word fraction = i < half ? word & 0xffffffffULL : word >> 32;
        const Index pick = stratum_starts[i] + ((fraction * (i + 1 - stratum_starts[i])) >> 32);
        if (pick < i) out[i * count + k] = out[pick * count + k];
        out[pick * count + k] = source[i];
    }
}

// Row j * n_draws + i of `out` is row j of `rows` in its order i, padded with zeros to `stride`. A warp fills a
// row. The orders of row j begin at number j * orders_apart, which is 0 if all rows share them.
extern "C" __global__ void reorder(
    const VALUE* rows, const int* orders, VALUE* out, Index length, Index stride, Index n_rows, Index n_draws,
    Index orders_apart
) {
    const unsigned k = (blockIdx.x * (Index)blockDim.x + threadIdx.x) / 32, row = k / (unsigned)n_draws;
    if (row >= n_rows) return;
    const VALUE* source = rows + row * length;
    const int* order = orders + (row * orders_apart + k % (unsigned)n_draws) * length;
    for (int i = threadIdx.x % 32; i < (int)stride; i += 32) out[k * stride + i] = i < (int)length ? source[order[i]] : 0;
}
