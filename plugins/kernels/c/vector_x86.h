/* The vector primitives for AVX2 and AVX-512. */
#pragma once

#include <immintrin.h>

#if BYTES == 64
#define X86(name) _mm512_##name
typedef __m512i Bits;
#else
#define X86(name) _mm256_##name
typedef __m256i Bits;
#endif
#define OF_TWO(name, a, b) X86(name)((Bits)(a), (Bits)(b))

_Static_assert(sizeof(Bits) == BYTES, "a vector is one register");

INLINE u16v in_register(u16v value) {
    __asm__("" : "+v"(value));
    return value;
}
#ifdef __AVX512VNNI__
INLINE u32v dot(u32v sum, u16v a, u16v b) { /* GCC's intrinsic copies the sum each time */
    __asm__("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "vm"(b));
    return sum;
}
#else
INLINE u32v dot(u32v sum, u16v a, u16v b) { return (u32v)in_register((u16v)(sum + (u32v)OF_TWO(madd_epi16, a, b))); }
#endif
INLINE u16v multiply_high(u16v a, u16v b) { return (u16v)OF_TWO(mulhi_epu16, a, b); }
INLINE u64v multiply_even(u32v a, u32v b) { return (u64v)OF_TWO(mul_epu32, a, b); }
INLINE u64v multiply_even_signed(u32v a, u32v b) { return (u64v)OF_TWO(mul_epi32, a, b); }

INLINE u16v min_u16(u16v a, u16v b) { return (u16v)OF_TWO(min_epu16, a, b); }
INLINE u16v max_u16(u16v a, u16v b) { return (u16v)OF_TWO(max_epu16, a, b); }
INLINE u32v min_u32(u32v a, u32v b) { return (u32v)OF_TWO(min_epu32, a, b); }
INLINE u32v min_i32(u32v a, u32v b) { return (u32v)OF_TWO(min_epi32, a, b); }
INLINE u32v max_i32(u32v a, u32v b) { return (u32v)OF_TWO(max_epi32, a, b); }
INLINE u32v abs_i32(u32v a) { return (u32v)X86(abs_epi32)((Bits)a); }
INLINE f32v multiply_add(f32v a, f32v b, f32v c) { return X86(fmadd_ps)(a, b, c); }
INLINE f64v widened(f32h a) { return X86(cvtps_pd)(a); }
INLINE f32h narrowed(f64v a) { return X86(cvtpd_ps)(a); }
INLINE f64v min_f64(f64v a, f64v b) { return X86(min_pd)(a, b); }
INLINE f64v max_f64(f64v a, f64v b) { return X86(max_pd)(a, b); }
INLINE f64v floor_f64(f64v a) { return X86(floor_pd)(a); }

#if BYTES == 64

static const __mmask32 ODD_HALVES = 0xaaaaaaaa;
static const __mmask16 ODD_WORDS = 0xaaaa;

INLINE u16v low_halves(u32v a, u32v b) {
    return (u16v)_mm512_mask_blend_epi16(ODD_HALVES, (Bits)a, (Bits)(b << HALF_BITS));
}
INLINE u16v high_halves(u32v a, u32v b) {
    return (u16v)_mm512_mask_blend_epi16(ODD_HALVES, (Bits)(a >> HALF_BITS), (Bits)b);
}
INLINE u32v merge_lanes(u64v even, u64v odd) { return (u32v)_mm512_mask_blend_epi32(ODD_WORDS, (Bits)even, (Bits)odd); }

INLINE u32v look_up(const uint32_t *table, u32v index) {
    return (u32v)_mm512_i32gather_epi32((Bits)index, table, sizeof *table);
}
INLINE f64v load_as_doubles(const int32_t *from) { return _mm512_cvtepi32_pd(_mm256_loadu_si256((const void *)from)); }
INLINE u16v load_bytes(const uint8_t *from) { return (u16v)_mm512_cvtepu8_epi16(_mm256_loadu_si256((const void *)from)); }
INLINE u32v bytes_as_words(const uint8_t *from) { return (u32v)_mm512_cvtepu8_epi32(_mm_loadu_si128((const void *)from)); }
INLINE u32v halves_as_words(const uint16_t *from) { return (u32v)_mm512_cvtepu16_epi32(_mm256_loadu_si256((const void *)from)); }
INLINE f32h square_root(f32h a) { return _mm256_sqrt_ps(a); }
INLINE void store_narrow(uint16_t *to, u32v value) { _mm256_storeu_si256((void *)to, _mm512_cvtepi32_epi16((Bits)value)); }

INLINE int any(i32v value) { return OF_TWO(test_epi32_mask, value, value) != 0; }
INLINE int store_chosen(int32_t *to, u32v value, i32v chosen) {
    __mmask16 lanes = _mm512_movepi32_mask((Bits)chosen);
    _mm512_storeu_si512(to, _mm512_mask_compress_epi32((Bits)value, lanes, (Bits)value));
    return __builtin_popcount(lanes);
}
INLINE uint32_t lane_bits(i16v held) { return _mm512_movepi16_mask((Bits)held); }

#else

enum { ODD_OF_EIGHT = 0xaa }; /* a blend of 16-bit lanes uses its mask twice */

INLINE u16v low_halves(u32v a, u32v b) { return (u16v)_mm256_blend_epi16((Bits)a, (Bits)(b << HALF_BITS), ODD_OF_EIGHT); }
INLINE u16v high_halves(u32v a, u32v b) { return (u16v)_mm256_blend_epi16((Bits)(a >> HALF_BITS), (Bits)b, ODD_OF_EIGHT); }
INLINE u32v merge_lanes(u64v even, u64v odd) { return (u32v)_mm256_blend_epi32((Bits)even, (Bits)odd, ODD_OF_EIGHT); }

INLINE u32v look_up(const uint32_t *table, u32v index) {
    return (u32v)_mm256_i32gather_epi32((const int *)table, (Bits)index, sizeof *table);
}
INLINE f64v load_as_doubles(const int32_t *from) { return _mm256_cvtepi32_pd(_mm_loadu_si128((const void *)from)); }
INLINE u16v load_bytes(const uint8_t *from) { return (u16v)_mm256_cvtepu8_epi16(_mm_loadu_si128((const void *)from)); }
INLINE u32v bytes_as_words(const uint8_t *from) { return (u32v)_mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)from)); }
INLINE u32v halves_as_words(const uint16_t *from) { return (u32v)_mm256_cvtepu16_epi32(_mm_loadu_si128((const void *)from)); }
INLINE f32h square_root(f32h a) { return _mm_sqrt_ps(a); }
INLINE void store_narrow(uint16_t *to, u32v value) {
    Bits low = (Bits)(value & LOW_HALF);
    _mm_storeu_si128((void *)to, _mm_packus_epi32(_mm256_castsi256_si128(low), _mm256_extracti128_si256(low, 1)));
}

INLINE int any(i32v value) { return !OF_TWO(testz_si256, value, value); }
INLINE int store_chosen(int32_t *to, u32v value, i32v chosen) {
    /* The lanes go in two groups, which keeps the table small. The second's numbers start at four. */
    enum { GROUP = LANES32 / 2, FIRST_GROUP = (1 << GROUP) - 1, FOUR_IN_EACH_BYTE = 0x04040404 };
    /* For each four bits, the numbers of those that are set, a byte each. */
    static const uint32_t places[1 << GROUP] = {
        0, 0,     1,     0x100,   2,     0x200,   0x201,   0x20100,
        3, 0x300, 0x301, 0x30100, 0x302, 0x30200, 0x30201, 0x3020100,
    };
    unsigned lanes = (unsigned)_mm256_movemask_ps((__m256)chosen);
    uint64_t first = places[lanes & FIRST_GROUP];
    uint64_t second = places[lanes >> GROUP] | FOUR_IN_EACH_BYTE;
    uint64_t order = first | second << __CHAR_BIT__ * __builtin_popcount(lanes & FIRST_GROUP);
    Bits from = _mm256_cvtepu8_epi32(_mm_cvtsi64_si128((int64_t)order));
    _mm256_storeu_si256((void *)to, _mm256_permutevar8x32_epi32((Bits)value, from));
    return __builtin_popcount(lanes);
}
INLINE uint32_t lane_bits(i16v held) {
    __m128i bytes = _mm_packs_epi16(_mm256_castsi256_si128((Bits)held), _mm256_extracti128_si256((Bits)held, 1));
    return (uint32_t)_mm_movemask_epi8(bytes);
}

#endif
