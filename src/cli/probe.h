/* probe.h - collect-linux --probe: what could be recorded here, and how to get the rest. */
#pragma once

#include "cli/cli.h"

struct error *probe_run(const struct arguments *arguments);
