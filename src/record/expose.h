/* expose.h - a user_events session and nothing else, for other tools to record. */
#pragma once

#include "record/target.h"
#include "record/transport.h"

struct exposure {
	const struct target *target;
	struct transport transport;
	source_list tracepoints; /* only their names are of use */
	struct session session;
};

/* Call exposure_stop() even if this fails. */
struct error *exposure_start(struct exposure *exposure, const struct plan *plan,
			     const struct target *target);
void exposure_stop(struct exposure *exposure);
