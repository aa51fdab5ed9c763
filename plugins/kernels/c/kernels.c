/* One library: every kernel, for the instruction set that a FOR_ macro names, or else in plain C. */

#include "adm.c"
#include "cambi.c"
#include "library.h"
#include "motion.c"
#include "psnr.c"
#include "ssim.c"
#include "vif.c"
#include "xpsnr.c"
