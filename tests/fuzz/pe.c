/* An assembly: its sections, functions, ReadyToRun tables and metadata. */
#include "fuzz.h"
#include "symbols/method_desc.h"
#include "symbols/ready_to_run.h"

#define NAMES 64

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	int fd = file_with(data, size);
	struct ready_to_run image;
	struct pe_file pe;
	uint32_t rva;

	free(method_desc_name(fd, 0x06000001 + size % NAMES));
	if (!pe_open(&pe, fd, 0) && !pe_open_around(&pe, fd, size - size / 4))
		return 0;
	ready_to_run_open(&image, &pe);
	ready_to_run_assembly(&image);
	pe_rva(&pe, size / 2, &rva);
	for (size_t i = 0; i < MIN(pe.functions.len, NAMES); i++) {
		const struct pe_function *function = pe_function_at(&pe, pe.functions.at[i].begin);
		if (function)
			free(ready_to_run_name(&image, ready_to_run_body(&image, &pe, function) -
							       pe.functions.at));
	}
	ready_to_run_close(&image);
	pe_close(&pe);
	return 0;
}
