/* What every compiled library has beside its kernels. Include it once. */
#pragma once

#include "job.h"

#if BYTES == 16 && defined(__x86_64__)
#include <cpuid.h>

enum { PLAIN, AVX2, AVX512, VNNI };
enum { BASIC_FEATURES = 1, EXTENDED_FEATURES = 7 }; /* leaves of CPUID */
/* XCR0 says which registers the system saves: XMM and YMM; the masks and both parts of ZMM. */
enum { XCR0 = 0, AVX_STATE = 0x06, AVX512_STATE = 0xe0 };

/* The best that both the processor and the system support. Each includes those before it. */
EXPORT int instruction_level(void) {
    unsigned a, b, c, d, saved, basics = bit_OSXSAVE | bit_FMA | bit_POPCNT;
    if (!__get_cpuid(BASIC_FEATURES, &a, &b, &c, &d) || (c & basics) != basics) return PLAIN;
    if (!__get_cpuid_count(EXTENDED_FEATURES, 0, &a, &b, &c, &d)) return PLAIN;
    __asm__("xgetbv" : "=a"(saved), "=d"(d) : "c"(XCR0));
    unsigned avx2 = bit_AVX2 | bit_BMI | bit_BMI2;
    unsigned avx512 = bit_AVX512F | bit_AVX512BW | bit_AVX512DQ | bit_AVX512VL;
    if ((saved & AVX_STATE) != AVX_STATE || (b & avx2) != avx2) return PLAIN;
    if ((saved & AVX512_STATE) != AVX512_STATE || (b & avx512) != avx512) return AVX2;
    return c & bit_AVX512VNNI ? VNNI : AVX512;
}
#endif

#if defined(_WIN32) && !__STDC_HOSTED__
/* With no C runtime, Windows still wants an entry point, and no stack frame over 4 KB. */
int _fltused;
int DllMainCRTStartup(void) { return 1; }
#endif
