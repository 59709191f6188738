/* expose.h - a user_events session and nothing else, for other tools to record. */
#pragma once

#include "record/target.h"
#include "record/transport.h"

struct expose_session {
	const struct target *target;
	struct transport transport;
	perf_source_list tracepoints; /* only their names are of use */
	struct session session;
};

/* Call expose_stop() even if this fails. */
struct error *expose_start(struct expose_session *exposure, const struct record_config *config,
			   const struct target *target);
void expose_stop(struct expose_session *exposure);
