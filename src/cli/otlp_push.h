/* otlp_push.h - convert --otlp: send a trace's profile and its slow requests to an OTLP endpoint.
 */
#pragma once

#include "cli/job.h"

/* `url` is NULL if the variables name the endpoint. */
struct error *otlp_push(struct job_request *request, const char *path, const char *url);
