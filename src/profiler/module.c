#include "profiler/module.h"

#include "base/text.h"
#include "symbols/pe.h"

#define IMPLEMENTED_BY_RUNTIME \
	0x1003 /* in a MethodDef's ImplFlags: native, runtime or internal call */
#define RUNTIME_ASYNC 0x2000

/* The runtime has checked these headers, and has mapped all that they describe. */
static struct cursor find_metadata(const uint8_t *base, bool is_flat)
{
	struct pe_file pe = { 0 };
	struct pe_range range = pe_parse_headers(&pe, cursor_over(base, PE_HEADER_SIZE));
	const uint8_t *at = NULL;

	/* The first step finds the CLR header, and the second the metadata. */
	for (int step = 0; step < 2 && range.size >= 16; step++) {
		at = NULL;
		vec_each(section, &pe.sections) {
			if (range.rva - section->rva < section->size)
				at = base + (is_flat ? section->offset + range.rva - section->rva :
						       range.rva);
		}
		if (step == 0) {
			struct cursor header = cursor_at(cursor_over(at, 16), 8);

			range = pe_read_range(&header);
			at = NULL;
		}
	}
	vec_free(&pe.sections);
	return cursor_over(at, range.size);
}

unsigned runtime_major(struct object *info)
{
	uint16_t major = 0;

	CALL(info, GetRuntimeInformation, NULL, NULL, &major, NULL, NULL, NULL, 0, NULL, NULL);
	return major;
}

bool module_open(struct object *info, module_id id, struct loaded_module *ret)
{
	const uint8_t *base = NULL;

	ret->id = id;
	ret->runtime_major = runtime_major(info);
	return CALL(info, GetModuleInfo2, id, &base, 0, NULL, NULL, NULL, &ret->flags) >= 0 &&
	       base && !(ret->flags & MODULE_DYNAMIC) &&
	       ecma_open(&ret->ecma, find_metadata(base, ret->flags & MODULE_FLAT_LAYOUT));
}

/* The runtime calls these while it throws, casts, collects or calls native code. */
static bool is_runtime_helper(const char *name)
{
	static const char *const prefixes[] = { "System.Runtime.", "System.StubHelpers.",
						"Internal.Runtime.",
						"System.Threading.Thread.PollGC",
						"System.Threading.Thread.<PollGC>" };

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
		if (text_starts(name, prefixes[i]))
			return true;
	}
	return false;
}

const char *module_refusal(const struct loaded_module *module, uint32_t row, const char *name)
{
	const struct ecma *ecma = &module->ecma;
	uint32_t implementation = ecma_cell(ecma, ECMA_METHOD_DEF, row, 1);

	if (!ecma_cell(ecma, ECMA_METHOD_DEF, row, 0) || implementation & IMPLEMENTED_BY_RUNTIME)
		return "it has no IL, as it is abstract or native";
	if (module->flags & MODULE_COLLECTIBLE)
		return "its assembly is collectible, and the runtime does not recompile those";
	if (implementation & RUNTIME_ASYNC)
		return "it is a runtime-async method, whose IL does not return what its signature "
		       "says";
	if (ecma_has_attribute(ecma, row, "IntrinsicAttribute") ||
	    ecma_has_attribute(ecma, row, "NonVersionableAttribute"))
		return "it is one that compilers expand in place, so its calls cannot be counted";
	if (strcmp(ecma_assembly_name(ecma), "System.Private.CoreLib") != 0)
		return NULL;
	/* Any of these may have been inlined into a helper of the JIT's (dotnet/runtime issue
	 * 112636). */
	if (module->runtime_major == 9)
		return "it is in System.Private.CoreLib, whose recompilation can crash .NET 9";
	return is_runtime_helper(name) ? "it is one of the runtime's own helpers" : NULL;
}

bool module_method_returns_early(const struct loaded_module *module, uint32_t row)
{
	static const char *const attributes[] = { "AsyncStateMachineAttribute",
						  "IteratorStateMachineAttribute",
						  "AsyncIteratorStateMachineAttribute" };
	const struct ecma *ecma = &module->ecma;
	struct cursor type = ecma_return_type(ecma_method_signature(ecma, row));
	auto_vec struct buf name = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(attributes); i++) {
		if (ecma_has_attribute(ecma, row, attributes[i]))
			return true;
	}
	ecma_put_instance(ecma, &type, &name);
	buf_string(&name)[strcspn(buf_string(&name), "`")] = '\0';
	return strcmp((char *)name.at, "System.Threading.Tasks.Task") == 0 ||
	       strcmp((char *)name.at, "System.Threading.Tasks.ValueTask") == 0;
}
