/* The small languages of the command line, and the runtime's names for methods. */
#include "agent/upload.h"
#include "analysis/triggers.h"
#include "base/clock.h"
#include "base/text.h"
#include "clr/method_name.h"
#include "config/record_config.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const options[] = { "providers",   "clrevents", "clreventlevel",
					       "perf-events", "frequency", "stack-size",
					       "transport" };
	auto_free char *text = xstrndup((const char *)data, size);
	__attribute__((cleanup(record_config_deinit))) struct record_config config;
	struct option_group spec = { .config = &config };
	struct triggers triggers = { 0 };
	label_list labels = { 0 };
	uint64_t number;

	record_config_init(&config);
	for (size_t i = 0; i < ARRAY_SIZE(options); i++)
		error_free(record_config_set(&spec, options[i], text));
	error_free(record_config_end_group(&spec));
	error_free(duration_parse(text, &number));
	text_to_size(text, &number);
	error_free(triggers_add(&triggers, text));
	triggers_deinit(&triggers);
	error_free(labels_parse(&labels, text));
	labels_free(&labels);
	char *rest = text;
	const char *type = strsep(&rest, "\n"), *method = strsep(&rest, "\n");
	free(clr_method_name(type, method ?: "", rest ?: ""));
	return 0;
}
