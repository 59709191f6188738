/* expose.h - run only a user_events session, whose events another tool records. */
#pragma once

#include "record/target.h"
#include "record/transport.h"

struct expose_session {
	const struct target *target;
	struct transport transport;
	/* These sources are never opened; only their names are used. */
	perf_source_list tracepoints;
	struct session session;
};

/* Call expose_stop() even if this fails. */
struct error *expose_start(struct expose_session *expose, const struct record_config *config,
			   const struct target *target);
void expose_stop(struct expose_session *expose);
