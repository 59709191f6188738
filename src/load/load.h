/* load.h - turn a trace file back into the record stream. */
#pragma once

#include <stdio.h>

#include "load/params.h"

/* Sets `*cut` if the file ends in the middle; all its whole blocks were still delivered. */
struct error *load_trace(const struct load_params *params, bool *cut);
/* Copies the whole blocks as they are, and ends them properly. The sink is not used. */
struct error *load_copy(const struct load_params *params, FILE *out, bool *cut);
