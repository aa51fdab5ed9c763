/* What Python hands to a kernel. library.py has the other side. */
#pragma once

#include "vector.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(start, bytes)
#define ASAN_UNPOISON_MEMORY_REGION(start, bytes)
#endif

#ifdef _WIN32
#define EXPORT __declspec(dllexport)
#else
#define EXPORT __attribute__((visibility("default")))
#endif

/* A luma plane of at least 33x33. Samples of more than 8 bits take two bytes. */
typedef struct {
    const uint8_t *samples;
    ptrdiff_t stride; /* in bytes */
} Plane;

/* One kernel's work on one frame.
 *
 * A kernel allocates nothing and keeps nothing, so any number of threads can run it. It returns the
 * bytes of scratch that it needs, and does no more than that if `scratch` is null.
 */
typedef struct {
    int32_t width, height, depth;
    int32_t plane_count, option_count;
    const Plane *planes;   /* the reference, if it is needed, and then each encode */
    const void *options;   /* an array; all its sets of options share what work they can */
    uint8_t *scratch;      /* aligned to 64 bytes */
    void *sums;            /* zeros, to which the kernel adds */
} Job;

/* The part of a job's scratch that has been given out. */
typedef struct {
    uint8_t *start;
    size_t used;
} Scratch;

INLINE void *take(Scratch *scratch, size_t bytes) {
    uint8_t *part = scratch->start ? scratch->start + scratch->used : NULL;
    size_t with_gap = (bytes + 127) / 64 * 64;
    if (part) {
        ASAN_POISON_MEMORY_REGION(part, with_gap);
        ASAN_UNPOISON_MEMORY_REGION(part, bytes);
    }
    scratch->used += with_gap;
    return part;
}

/* A plane of our own, whose rows have room for a vector past their end. */
INLINE Plane take_plane(Scratch *scratch, int width, int height) {
    ptrdiff_t stride = (vectors_for(width, LANES16) + 2) * BYTES;
    return (Plane){take(scratch, (size_t)stride * height), stride};
}

INLINE uint16_t *row_of(Plane plane, int y) { return (uint16_t *)(plane.samples + y * plane.stride); }

INLINE u16v load_samples(const void *row, int x, int is_8_bit) {
    return is_8_bit ? load_bytes((const uint8_t *)row + x) : load((const uint16_t *)row + x);
}
INLINE uint16_t sample_at(const void *row, int x, int is_8_bit) {
    return is_8_bit ? ((const uint8_t *)row)[x] : ((const uint16_t *)row)[x];
}
INLINE const void *samples_of(Plane plane, int y) { return plane.samples + y * plane.stride; }

/* For short pieces of rows, which a processor does not see coming. */
INLINE void prefetch(const void *row, int from, int to, int is_8_bit) {
    for (int at = from << !is_8_bit; at < to << !is_8_bit; at += 64) __builtin_prefetch((const char *)row + at, 0, 2);
}

/* Copies columns `from` to `to` as 16 bits, and reads no others. */
INLINE void copy_samples(uint16_t *line, const void *row, int from, int to, int is_8_bit) {
    if (to - from < LANES16) {
        for (int x = from; x < to; x++) line[x - from] = sample_at(row, x, is_8_bit);
        return;
    }
    for (int x = from; x < to - LANES16; x += LANES16) store(line + x - from, load_samples(row, x, is_8_bit));
    store(line + to - LANES16 - from, load_samples(row, to - LANES16, is_8_bit));
}

/* dot() takes signed lanes, so an unsigned one goes in as 32768 less, and the sum is put right. */
INLINE u16v centred(u16v value) { return value ^ 0x8000; }
INLINE u16v two_weights(int first, int second) { return (u16v)all32((uint16_t)first | (uint32_t)second << 16); }
