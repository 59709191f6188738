/* The name of a native symbol. */
#include "fuzz.h"
#include "symbols/demangle.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	auto_free char *name = xstrndup((const char *)data, size);

	free(demangle(name));
	return 0;
}
