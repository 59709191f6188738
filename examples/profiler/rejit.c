/* Having a method compiled again. src/profiler/rejit.c also puts other IL in its place. */
#include <string.h>

#include "profiler.h"

#define MAX_OVERLOADS 32

/* Returns what follows the first `len` characters of `text`, which it stores in `out`. */
static const char *take(const char *text, size_t len, char16_t out[NAME_SIZE])
{
	for (size_t i = 0; i < NAME_SIZE; i++)
		out[i] = i < len && i + 1 < NAME_SIZE ? (unsigned char)text[i] : 0;
	return text + len + (text[len] != '\0');
}

static uint32_t find_overloads(struct object *metadata, const char *name,
			       token methods[MAX_OVERLOADS])
{
	const char *dot = strrchr(name, '.');
	char16_t part[NAME_SIZE];
	void *position = NULL;
	uint32_t count = 0;
	token type = 0;

	if (!dot)
		return 0;
	dot -= dot > name && dot[-1] == '.'; /* as in Cart..ctor */
	while (name < dot) {
		size_t len = strcspn(name, "+");
		name = take(name, name + len < dot ? len : (size_t)(dot - name), part);
		if (CALL(metadata, FindTypeDefByName, part, type, &type) != S_OK)
			return 0;
	}
	take(name, strlen(name), part);
	CALL(metadata, EnumMethodsWithName, &position, type, part, methods, MAX_OVERLOADS, &count);
	CALL(metadata, CloseEnum, position);
	return count;
}

void rejit_in_module(module_id module, const char *method)
{
	struct object *metadata = open_metadata(module);
	token methods[MAX_OVERLOADS];

	if (!metadata)
		return;
	uint32_t count = find_overloads(metadata, method, methods);
	CALL(metadata, Release);
	for (uint32_t i = 0; i < count; i++) {
		/* The methods that have inlined it are compiled again too. */
		hresult result = CALL(info, RequestReJITWithInliners, REJIT_BLOCK_INLINING, 1,
				      &module, &methods[i]);
		report("rejit %s for %s", result < 0 ? "refused" : "requested", method);
	}
}

void rejit_in_loaded_modules(const char *method)
{
	struct object *modules;
	module_id module;
	uint32_t count;

	if (CALL(info, EnumModules, &modules) < 0)
		return;
	while (CALL(modules, NextModules, 1, &module, &count) == S_OK)
		rejit_in_module(module, method);
	CALL(modules, Release);
}

/* These come at the method's next call. `control` would take new IL and compiler flags. */
static hresult on_parameters(struct object *self, module_id module, token method,
			     struct object *control)
{
	report("rejit parameters for %s", method_name(module, method).text);
	return S_OK;
}

static hresult on_started(struct object *self, function_id function, rejit_id version,
			  int may_block)
{
	report("rejit started for %s", function_name(function).text);
	return S_OK;
}

static hresult on_finished(struct object *self, function_id function, rejit_id version,
			   hresult status, int may_block)
{
	report("rejit %s for %s", status < 0 ? "failed" : "finished", function_name(function).text);
	return S_OK;
}

static hresult on_error(struct object *self, module_id module, token method, function_id function,
			hresult status)
{
	report("rejit failed for %s: 0x%08X", method_name(module, method).text, status);
	return S_OK;
}

void fill_in_rejit_callbacks(any_function table[CALLBACK_METHODS])
{
	table[GetReJITParameters] = (any_function)on_parameters;
	table[ReJITCompilationStarted] = (any_function)on_started;
	table[ReJITCompilationFinished] = (any_function)on_finished;
	table[ReJITError] = (any_function)on_error;
}
