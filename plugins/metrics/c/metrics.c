/* One library: both metrics, for the instruction set that a FOR_ macro names, or else in plain C. */

#include "cvvdp.c"
#include "library.h"
#include "ssimulacra2.c"
