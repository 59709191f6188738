/* overview.h - print what a trace holds and what it lacks. */
#pragma once

#include <stdio.h>

#include "analysis/inventory.h"

/* Events by the profile that enabled them, then loss, stack quality and notices. */
void overview_print(FILE *out, const struct inventory *inventory);
/* Like fprintf() of one line, but control characters from the target stay text. */
void print_line(FILE *out, const char *format, ...) printf_like(2);
