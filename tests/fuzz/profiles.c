/* A profile, and a file of tracepoints, in any encoding. */
#include "config/profiles.h"

#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	__attribute__((cleanup(plan_deinit))) struct plan plan;
	auto_free char *path = path_with(data, size);

	plan_init(&plan);
	/* These files can name others, and no path may lead away from our own. */
	if (memchr(data, '/', size))
		return 0;
	error_free(profiles_apply(&plan, "collect-linux", path));
	error_free(plan_set(&(struct plan_scope){ .plan = &plan }, "tracepoints", path));
	return 0;
}
