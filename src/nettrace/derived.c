#include "nettrace/derived.h"

#include "clr/schemas.h"
#include "nettrace/format.h"
#include "trace/builtin_events.h"

#define MAX_STRING16 16000

#define VARUINT(name)                  \
	{                              \
		name, FIELD_VARUINT, 0 \
	}
#define STRING16(name)             \
	{ name, FIELD_ARRAY, 0 },  \
	{                          \
		"", FIELD_CHAR8, 0 \
	}
#define WIDE(name)                         \
	{                                  \
		name, FIELD_WIDE_STRING, 0 \
	}
#define SCHEMA(provider_, id_, name_, ...)                                         \
	{                                                                          \
		.provider = (provider_), .id = (id_), .name = (name_),             \
		.fields = (const struct field[]){ __VA_ARGS__ },                   \
		.field_count = ARRAY_SIZE(((const struct field[]){ __VA_ARGS__ })) \
	}

static const struct schema schemas[DERIVED_KINDS] = {
	/* Never ProcessCreate: after a second one for a pid, TraceEvent misfiles its threads. */
	[DERIVED_PROCESS] =
		SCHEMA(SYSTEM_PROVIDER, SYSTEM_EXISTING_PROCESS, "ExistingProcess",
		       VARUINT("NamespaceId"), STRING16("Name"), STRING16("NamespaceName")),
	[DERIVED_PROCESS_EXIT] = { .provider = SYSTEM_PROVIDER,
				   .id = SYSTEM_PROCESS_EXIT,
				   .name = "ProcessExit" },
	[DERIVED_MAPPING] =
		SCHEMA(SYSTEM_PROVIDER, SYSTEM_MAPPING, "ProcessMapping", VARUINT("Id"),
		       VARUINT("StartAddress"), VARUINT("EndAddress"), VARUINT("FileOffset"),
		       STRING16("FileName"), VARUINT("MetadataId")),
	[DERIVED_MAPPING_METADATA] =
		SCHEMA(SYSTEM_PROVIDER, SYSTEM_MAPPING_METADATA, "ProcessMappingMetadata",
		       VARUINT("Id"), STRING16("SymbolMetadata"), STRING16("VersionMetadata")),
	[DERIVED_SYMBOL] = SCHEMA(SYSTEM_PROVIDER, SYSTEM_SYMBOL, "ProcessSymbol", VARUINT("Id"),
				  VARUINT("MappingId"), VARUINT("StartAddress"),
				  VARUINT("EndAddress"), STRING16("Name")),
	[DERIVED_CPU] = SCHEMA(EVENTS_PROVIDER, 1, "cpu", VARUINT("Value")),
	[DERIVED_CSWITCH] = SCHEMA(EVENTS_PROVIDER, 2, "cswitch", VARUINT("Value")),
	[DERIVED_THREAD_SAMPLE] = { .provider = SAMPLER_PROVIDER, .name = "", .opcode = NO_OPCODE },
	[DERIVED_MODULE] = SCHEMA(DNTRACE_PROVIDER, FILE_EVENT_MODULE, "Module", VARUINT("Address"),
				  VARUINT("Kind"), WIDE("Path"), WIDE("BuildId")),
	[DERIVED_SAMPLE_PERIOD] = SCHEMA(DNTRACE_PROVIDER, FILE_EVENT_SAMPLE_PERIOD, "SamplePeriod",
					 VARUINT("PeriodNs")),
	[DERIVED_FUNCTION] =
		SCHEMA(DNTRACE_PROVIDER, FILE_EVENT_FUNCTION, "Function", VARUINT("Address"),
		       VARUINT("Work"), VARUINT("IsStateMachine"), WIDE("Alias")),
	[DERIVED_PDB] = SCHEMA(DNTRACE_PROVIDER, FILE_EVENT_PDB, "Pdb", VARUINT("Number"),
			       WIDE("Id"), WIDE("Name"), WIDE("Assembly"), WIDE("Checksum"),
			       VARUINT("IsFound"), WIDE("Problem")),
	[DERIVED_DOCUMENT] = SCHEMA(DNTRACE_PROVIDER, FILE_EVENT_DOCUMENT, "Document",
				    VARUINT("Number"), VARUINT("Pdb"), WIDE("Path"), WIDE("Hash")),
	[DERIVED_LOCATION] =
		SCHEMA(DNTRACE_PROVIDER, FILE_EVENT_LOCATION, "Location", VARUINT("Address"),
		       VARUINT("Distance"), VARUINT("Document"), VARUINT("Line"), VARUINT("Pdb"),
		       VARUINT("Token"), VARUINT("Offset"), VARUINT("IsInlined")),
};

void derived_put_string(struct buf *payload, const char *text)
{
	size_t len = strnlen(text, MAX_STRING16);

	buf_u16(payload, len);
	buf_bytes(payload, text, len);
}

void derived_put(struct derived *out, enum derived_kind kind, const struct record *at,
		 uint32_t stack_id)
{
	const struct schema *schema = &schemas[kind];
	struct record record = { .time = at->time,
				 .pid = at->pid,
				 .tid = at->tid,
				 .cpu = at->cpu,
				 .payload = out->payload.at,
				 .size = out->payload.len };

	if (kind == DERIVED_CPU)
		record.true_time = at->true_time;
	if (!out->metadata_ids[kind])
		out->metadata_ids[kind] = encoder_define_schema(out->encoder, schema, schema->id);
	encoder_event(out->encoder, &record, out->metadata_ids[kind], stack_id);
	out->payload.len = 0;
}
