/* metrics.h - serve the agent's health at /healthz, and its counts for Prometheus at /metrics. */
#pragma once

#include "agent/aggregator.h"

struct metrics_server;

/* Listens on `address`, which is IP:PORT or [IP]:PORT, and serves on a thread of its own. Call
 * metrics_server_stop() even if this fails. */
struct error *metrics_server_start(const char *address, const struct aggregator *aggregator,
				   struct metrics_server **ret);

/* `server` may be NULL. */
void metrics_server_stop(struct metrics_server *server);
