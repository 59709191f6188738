/* port.h - reach a runtime through a diagnostic port that the user has named. */
#pragma once

#include "diagnostics/runtime.h"

/* Starts out zeroed. */
struct port {
	char *path;
	bool listens; /* We listen on `path`, and the runtime connects to us. */
	bool created; /* We made the socket file, so port_close() removes it. */
};

/* Opens the port that `text` names, as PATH[,listen|,connect]. Sets `runtime->server`. */
struct error *port_open(struct port *port, const char *text, struct runtime *runtime);
/*
 * Identifies the runtime. If we listen, this first waits until the runtime connects, and fails if
 * `stop_fd` becomes readable.
 */
struct error *port_await(const struct port *port, int stop_fd, struct runtime *runtime);
void port_close(struct port *port);
