/*
 * routes.h - name a request's route, in a table of bounded size.
 *
 * No event has the template of a minimal API's endpoint. So the route values are put back into the
 * path: /orders/42 with the value [id, 42] gives /orders/{id}.
 */
#pragma once

#include "model/request.h"

#define MAX_ROUTES 1000
/* Paths without route values may be anything, and must leave room for the templates. */
#define MAX_LITERAL_ROUTES 500
#define MAX_ROUTE_BYTES 300

/* Returns the route that the request's path and route values give. */
const struct route *routes_from_values(struct routes *routes, const struct request *request);
const struct route *routes_from_template(struct routes *routes, const struct request *request,
					 const char *template);
/* Returns the best guess for a request that no endpoint is known to have matched. */
const struct route *routes_guess(struct routes *routes, const struct request *request);
const struct route *routes_named(struct routes *routes, const char *name);
/* Whether the route values are those of MVC, whose next event may have the template. */
bool route_values_have_action(const char *values);
/* Appends `path` with {id} for each segment that looks like a number or a key. */
void path_put_without_ids(struct buf *out, const char *path);
void routes_deinit(struct routes *routes);
