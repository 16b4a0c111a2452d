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
