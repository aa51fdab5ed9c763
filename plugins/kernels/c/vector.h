/* The vectors that every kernel is written over.
 *
 * They are GCC's and Clang's vector types, so + - * & | ^ << >> and comparisons work lane by lane,
 * and a cast reads the same bits as other lanes. A comparison gives -1 where it holds. Sums that
 * may wrap are kept unsigned. Each instruction set adds the few operations that C cannot say;
 * vector_portable.h defines what they mean.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#if defined(FOR_AVX512)
#define BYTES 64
#elif defined(FOR_AVX2)
#define BYTES 32
#else
#define BYTES 16
#endif

enum { LANES16 = BYTES / 2, LANES32 = BYTES / 4, LANES64 = BYTES / 8 };

#if defined(FOR_AVX512) || defined(FOR_AVX2) || defined(FOR_NEON)
#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")
#else /* plain C would take longer to compile than all the others */
#define INLINE static inline
#define UNROLLED
#endif
#define VECTOR(bytes) __attribute__((vector_size(bytes)))

typedef uint16_t u16v VECTOR(BYTES);
typedef int16_t i16v VECTOR(BYTES);
typedef uint32_t u32v VECTOR(BYTES);
typedef int32_t i32v VECTOR(BYTES);
typedef uint64_t u64v VECTOR(BYTES);
typedef int64_t i64v VECTOR(BYTES);
typedef float f32v VECTOR(BYTES);
typedef double f64v VECTOR(BYTES);

#if defined(FOR_AVX512) || defined(FOR_AVX2)
#include "vector_x86.h"
#elif defined(FOR_NEON)
#include "vector_neon.h"
#else
#include "vector_portable.h"
#endif

INLINE int least(int a, int b) { return a < b ? a : b; }
INLINE int most(int a, int b) { return a > b ? a : b; }
INLINE int vectors_for(int count, int lanes) { return (count + lanes - 1) / lanes; }

/* Neither needs an aligned address. */
INLINE u16v load(const void *from) {
    u16v value;
    __builtin_memcpy(&value, from, BYTES);
    return value;
}
INLINE void store(void *to, u16v value) { __builtin_memcpy(to, &value, BYTES); }

INLINE u16v all16(int value) { return (u16v){0} + (uint16_t)value; }
INLINE u32v all32(uint32_t value) { return (u32v){0} + value; }
INLINE u32v choose(i32v where, u32v yes, u32v no) { return no ^ ((yes ^ no) & (u32v)where); }

/* 0, 1, 2, ... */
INLINE i32v lane_numbers(void) {
    static const int32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return (i32v)load(numbers);
}

/* The odd 32-bit lanes, moved to where multiply_even() reads. */
INLINE u32v odd_lanes(u32v value) { return (u32v)((u64v)value >> 32); }

/* The low 32 bits of (a * b + round) >> shift, for a shift of up to 32. */
INLINE u32v scaled(u32v a, u32v b, uint64_t round, int shift) {
    u64v even = multiply_even(a, b) + round;
    u64v odd = multiply_even(odd_lanes(a), odd_lanes(b)) + round;
    return merge_lanes(even >> shift, odd << (32 - shift));
}
INLINE u32v scaled_signed(u32v a, u32v b, uint64_t round, int shift) {
    u64v even = multiply_even_signed(a, b) + round;
    u64v odd = multiply_even_signed(odd_lanes(a), odd_lanes(b)) + round;
    return merge_lanes(even >> shift, odd << (32 - shift));
}

/* The even (0) or the odd (1) lanes as doubles: an integer under 2^52 is its own mantissa. */
INLINE f64v as_doubles(u32v value, int odd) {
    u64v two_to_52 = (u64v){0} + 0x4330000000000000;
    return (f64v)merge_lanes(odd ? (u64v)value >> 32 : (u64v)value, two_to_52) - 0x1p52;
}

/* Neighbouring 32-bit lanes, added into 64-bit ones. */
INLINE u64v widened_sums(u32v value) { return ((u64v)value & 0xffffffff) + ((u64v)value >> 32); }

INLINE uint64_t total(u64v value) {
    uint64_t sum = 0;
    for (int lane = 0; lane < LANES64; lane++) sum += value[lane];
    return sum;
}
INLINE int64_t total_signed(i32v value) {
    int64_t sum = 0;
    for (int lane = 0; lane < LANES32; lane++) sum += value[lane];
    return sum;
}

INLINE void clear(void *aligned, size_t vectors) {
    for (size_t i = 0; i < vectors; i++) ((u32v *)aligned)[i] = (u32v){0};
}
