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
enum { MOST_BYTES = 64, MOST_LANES16 = MOST_BYTES / 2 }; /* on any instruction set */

/* A word is a 32-bit lane. It has two halves, and a 64-bit lane has two words. */
enum { HALF_BITS = 16, WORD_BITS = 32 };
static const uint32_t LOW_HALF = 0xffff, HIGH_HALF = 0xffff0000;
static const uint64_t LOW_WORD = 0xffffffff, HIGH_WORD = 0xffffffff00000000;

/* Of what lane_bits() gives, one bit for each word. */
enum { EVEN_BITS = 0x55555555 };

/* The fields of IEEE 754 numbers. */
enum { FLOAT_FRACTION_BITS = 23, FLOAT_BIAS = 127, FLOAT_WITHOUT_SIGN = 0x7fffffff };
enum { DOUBLE_FRACTION_BITS = 52, DOUBLE_BIAS = 1023 };
/* From here to twice as much, the last bit of a fraction is worth 1. */
static const double WHOLE_DOUBLES = 1ull << DOUBLE_FRACTION_BITS;

_Static_assert(BYTES <= MOST_BYTES, "paddings and tables are sized for MOST_BYTES");
_Static_assert(LANES16 <= 8 * sizeof(uint32_t), "lane_bits() has a bit for each 16-bit lane");
_Static_assert(sizeof(int) == sizeof(int32_t), "an int holds a word, and __builtin_clz() counts in one");
_Static_assert(-3 >> 1 == -2 && (int64_t)-3 >> 1 == -2, "a right shift of a negative number must round down");
_Static_assert((int16_t)UINT16_MAX == -1 && (int32_t)UINT32_MAX == -1 && (int64_t)UINT64_MAX == -1,
               "a cast to a signed type must keep the bits");
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "an even lane is the low part of a wider one");
_Static_assert(sizeof(float) == 4 && __FLT_MANT_DIG__ == FLOAT_FRACTION_BITS + 1 && __FLT_MAX_EXP__ == FLOAT_BIAS + 1,
               "floats are taken apart as IEEE 754 singles");
_Static_assert(sizeof(double) == 8 && __DBL_MANT_DIG__ == DOUBLE_FRACTION_BITS + 1 && __DBL_MAX_EXP__ == DOUBLE_BIAS + 1,
               "doubles are taken apart as IEEE 754 doubles");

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
/* Half a vector, with a lane for each double. */
typedef float f32h VECTOR(BYTES / 2);
typedef int32_t i32h VECTOR(BYTES / 2);

#if defined(FOR_AVX512) || defined(FOR_AVX2)
#include "vector_x86.h"
#elif defined(FOR_NEON)
#include "vector_neon.h"
#else
#include "vector_portable.h"
#endif

INLINE int least(int a, int b) { return a < b ? a : b; }
INLINE int most(int a, int b) { return a > b ? a : b; }
INLINE int distance(int a, int b) { return a < b ? b - a : a - b; }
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
    _Static_assert(sizeof numbers >= BYTES, "each lane needs a number");
    return (i32v)load(numbers);
}

/* The odd 32-bit lanes, moved to where multiply_even() reads. */
INLINE u32v odd_lanes(u32v value) { return (u32v)((u64v)value >> WORD_BITS); }

/* The low 32 bits of (a * b + round) >> shift, for a shift of up to 32. */
INLINE u32v scaled(u32v a, u32v b, uint64_t round, int shift) {
    u64v even = multiply_even(a, b) + round;
    u64v odd = multiply_even(odd_lanes(a), odd_lanes(b)) + round;
    return merge_lanes(even >> shift, odd << (WORD_BITS - shift));
}
INLINE u32v scaled_signed(u32v a, u32v b, uint64_t round, int shift) {
    u64v even = multiply_even_signed(a, b) + round;
    u64v odd = multiply_even_signed(odd_lanes(a), odd_lanes(b)) + round;
    return merge_lanes(even >> shift, odd << (WORD_BITS - shift));
}

/* The even (0) or the odd (1) lanes as doubles: an integer under 2^52 is its own mantissa. */
INLINE f64v as_doubles(u32v value, int odd) {
    u64v exponent = (u64v){0} + ((uint64_t)(DOUBLE_BIAS + DOUBLE_FRACTION_BITS) << DOUBLE_FRACTION_BITS);
    return (f64v)merge_lanes(odd ? (u64v)value >> WORD_BITS : (u64v)value, exponent) - WHOLE_DOUBLES;
}

/* Neighbouring 32-bit lanes, added into 64-bit ones. */
INLINE u64v widened_sums(u32v value) { return ((u64v)value & LOW_WORD) + ((u64v)value >> WORD_BITS); }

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
