/* A profile, and a file of tracepoints, in any encoding. */
#include "config/profiles.h"

#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	__attribute__((cleanup(record_config_deinit))) struct record_config config;
	auto_free char *path = path_with(data, size);

	record_config_init(&config);
	/* These files can name others, and no path may lead away from our own. */
	if (memchr(data, '/', size))
		return 0;
	error_free(profiles_apply(&config, "collect-linux", path));
	error_free(record_config_set(&(struct option_group){ .config = &config }, "tracepoints",
				     path));
	return 0;
}
