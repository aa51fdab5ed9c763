/* Vectors of floats, beside what the native engine's vector.h has. */
#pragma once

#include "job.h"

enum { LANES = LANES32 };

#if BYTES == 64
#define BY_PAIRS(F) F(0), F(1), F(2), F(3), F(4), F(5), F(6), F(7)
#elif BYTES == 32
#define BY_PAIRS(F) F(0), F(1), F(2), F(3)
#else
#define BY_PAIRS(F) F(0), F(1)
#endif
#define PAIR_NUMBER(n) n
_Static_assert(sizeof((char[]){BY_PAIRS(PAIR_NUMBER)}) == LANES / 2, "BY_PAIRS names every pair of lanes");
_Static_assert((LANES & (LANES - 1)) == 0, "transpose() takes a power of two");

#ifdef __clang__
#define SHUFFLED(a, b, F) __builtin_shufflevector(a, b, BY_PAIRS(F))
#else
#define SHUFFLED(a, b, F) __builtin_shuffle(a, b, (i32v){BY_PAIRS(F)})
#endif
#define FIRST_HALVES(n) n, n + LANES
#define SECOND_HALVES(n) n + LANES / 2, n + LANES / 2 + LANES
#define EVEN_LANES(n) 4 * n, 4 * n + 2
#define ODD_LANES(n) 4 * n + 1, 4 * n + 3

/* a0 b0 a1 b1 ..., from the first or the second half of each. */
INLINE f32v zip_first(f32v a, f32v b) { return SHUFFLED(a, b, FIRST_HALVES); }
INLINE f32v zip_second(f32v a, f32v b) { return SHUFFLED(a, b, SECOND_HALVES); }
INLINE f32v evens(f32v a, f32v b) { return SHUFFLED(a, b, EVEN_LANES); }
INLINE f32v odds(f32v a, f32v b) { return SHUFFLED(a, b, ODD_LANES); }

INLINE f32v all(float value) { return value - (f32v){0}; }
INLINE f32v load_floats(const float *from) { return (f32v)load(from); }
INLINE void store_floats(float *to, f32v value) { store(to, (u16v)value); }
/* Floats that are not negative have the order of their bits. */
INLINE f32v positive(f32v value) { return (f32v)max_i32((u32v)value, (u32v){0}); }
INLINE f32v magnitude(f32v value) { return (f32v)((u32v)value & FLOAT_WITHOUT_SIGN); }

INLINE void transpose(f32v *tile) {
    UNROLLED for (int round = 1; round < LANES; round *= 2) {
        f32v next[LANES];
        UNROLLED for (int n = 0; n < LANES / 2; n++) {
            next[2 * n] = zip_first(tile[n], tile[n + LANES / 2]);
            next[2 * n + 1] = zip_second(tile[n], tile[n + LANES / 2]);
        }
        UNROLLED for (int n = 0; n < LANES; n++) tile[n] = next[n];
    }
}

/* Vectors from one row to the next: room for two past its end, and odd, to spread over the cache. */
enum { PITCH_PADDING = 3 }; /* a row may also start one vector in */
INLINE int pitch_for(int width) { return (vectors_for(width, LANES) + PITCH_PADDING) | 1; }
INLINE f32v *take_rows(Scratch *scratch, int width, int count) {
    return take(scratch, (size_t)pitch_for(width) * BYTES * count);
}
