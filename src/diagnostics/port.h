/* port.h - reach a runtime through a diagnostic port that the user has named. */
#pragma once

#include "diagnostics/runtime.h"

/* Starts out zeroed. */
struct port {
	char *path;
	bool listens; /* we do, and the runtime dials */
	bool created;
};

/* PATH[,listen|,connect]. Sets `runtime->server`. */
struct error *port_open(struct port *port, const char *text, struct runtime *runtime);
/* Waits for the runtime to dial, if it does that, and identifies it. `stop_fd` ends the wait. */
struct error *port_await(const struct port *port, int stop_fd, struct runtime *runtime);
void port_close(struct port *port);
