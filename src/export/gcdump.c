/*
 * A heap snapshot as a .gcdump file, for Visual Studio, PerfView and dotnet-gcdump.
 *
 * The file is a GCHeapDump that holds a MemoryGraph, in PerfView's FastSerialization. The graph has
 * a table of types, the offset of each node in a blob, that blob, and the nodes' addresses.
 */
#include "export/export.h"
#include "model/processes.h"

#define FLUSH_SIZE (64 * KIB)
#define TICKS_AT_1970 621355968000000000UL

enum tag { TAG_NULL = 1, TAG_BEGIN = 4, TAG_END = 6, TAG_BYTE = 8, TAG_STRING = 13 };

struct dump {
	struct buf bytes;
	uint64_t written;
	VEC(uint32_t) usual_sizes; /* by type: the size of its first object */
	VEC(uint32_t) offsets;	   /* by node, and then the blob's end */
};

static void put_string(struct buf *out, const char *text)
{
	buf_u32(out, text ? strlen(text) : UINT32_MAX);
	buf_text(out, text ?: "");
}

static void begin_object(struct buf *out, const char *type, uint32_t version,
			 uint32_t oldest_reader)
{
	buf_bytes(out, (const uint8_t[]){ TAG_BEGIN, TAG_BEGIN, TAG_NULL }, 3);
	buf_u32(out, version);
	buf_u32(out, oldest_reader);
	put_string(out, type);
	buf_u8(out, TAG_END);
}

/* Appends a signed number in groups of seven bits, the highest first. */
static void put_compressed(struct buf *out, int64_t value)
{
	int shift = 0;

	while (value >> (shift + 6) != 0 && value >> (shift + 6) != -1)
		shift += 7;
	for (; shift >= 0; shift -= 7)
		buf_u8(out, (value >> shift & 0x7f) | (shift ? 0x80 : 0));
}

/* Type 0 of the file stands for no type. */
static void put_node(struct dump *d, const struct heap_graph *g, uint32_t node)
{
	uint32_t type = g->nodes[node].type, size = MIN(g->sizes[node], INT32_MAX);
	bool has_size = size != d->usual_sizes.at[type];

	put_compressed(&d->bytes, 2 * (type + 1L) + has_size);
	if (has_size)
		put_compressed(&d->bytes, size);
	put_compressed(&d->bytes, g->nodes[node + 1].first_edge - g->nodes[node].first_edge);
	heap_each_edge(edge, g, node) put_compressed(&d->bytes, (int64_t)*edge - node);
}

static struct error *finish(struct report *report)
{
	const struct heap_graph *g = &report->analysis->heap;
	struct dump *d = report->state;
	uint64_t offset = 0;

	if (!g->objects) {
		report->missing = explain_empty_view(report->analysis, VIEW_HEAP);
		return NULL;
	}
	report->remark = explain_view_limits(report->analysis, VIEW_HEAP);
	vec_extend(&d->usual_sizes, g->types.len);
	for (uint32_t node = g->objects; node--;)
		d->usual_sizes.at[g->nodes[node].type] = MIN(g->sizes[node], INT32_MAX);
	for (uint32_t node = 0; node < g->count; node++, d->bytes.len = 0) {
		vec_push(&d->offsets, offset);
		put_node(d, g, node);
		offset += d->bytes.len;
	}
	vec_push(&d->offsets, offset);
	if (offset + 12UL * g->count > INT32_MAX)
		return error_with(
			STATUS_ARGUMENT,
			"the snapshot does not fit in a .gcdump file, which has at most %d bytes",
			INT32_MAX);
	return NULL;
}

static void write_out(struct report *report, size_t least)
{
	struct dump *d = report->state;

	if (d->bytes.len < least)
		return;
	fwrite(d->bytes.at, 1, d->bytes.len, report->out);
	d->written += d->bytes.len;
	d->bytes.len = 0;
}

static void put_types(struct dump *d, const struct heap_graph *g)
{
	buf_u32(&d->bytes, g->types.len + 1);
	put_string(&d->bytes, "UNDEFINED");
	buf_u32(&d->bytes, 0);
	put_string(&d->bytes, NULL);
	vec_each(type, &g->types) {
		const char *name = type->name ?: "[unknown type]";
		auto_free char *field =
			type->rank && text_starts(name, "static ") ?
				xasprintf("[static var %s]", name + strlen("static ")) :
				NULL;
		put_string(&d->bytes, field ?: name);
		buf_u32(&d->bytes, d->usual_sizes.at[type - g->types.at]);
		put_string(&d->bytes, NULL); /* its module */
	}
}

static void put_graph(struct report *report, const struct heap_graph *g)
{
	struct dump *d = report->state;
	uint64_t total = 0;

	for (uint32_t node = 0; node < g->objects; node++)
		total += heap_node_size(g, node);
	begin_object(&d->bytes, "Graphs.MemoryGraph", 1, 0);
	buf_u64(&d->bytes, total);
	buf_u32(&d->bytes, g->count - 1);
	put_types(d, g);
	buf_u32(&d->bytes, g->count);
	buf_bytes(&d->bytes, d->offsets.at, d->offsets.len * sizeof(*d->offsets.at));
	for (uint32_t node = 0; node < g->count; node++, write_out(report, FLUSH_SIZE))
		put_node(d, g, node);
	buf_u32(&d->bytes, g->count);
	for (uint32_t node = 0; node < g->count; node++, write_out(report, FLUSH_SIZE))
		buf_u64(&d->bytes, node < g->objects ? g->addresses[node] : 0);
	buf_bytes(&d->bytes, (const uint8_t[]){ TAG_BYTE, true /* 64 bits */, TAG_END }, 3);
}

static void put_details(struct buf *out, const struct analysis *a)
{
	const struct process *process = model_find_process(&a->model, a->heap.dump.pid);

	buf_u8(out, true); /* 64 bits */
	buf_bytes(out, (const float[]){ 1, 1 },
		  2 * sizeof(float)); /* Counts and sizes are not scaled. */
	buf_bytes(out, (const uint8_t[]){ TAG_NULL, TAG_NULL },
		  2);			  /* There is no list of segments. */
	put_string(out, a->heap.problem); /* the log */
	buf_u64(out, TICKS_AT_1970 + a->info.start_utc / 100);
	put_string(out, NULL); /* the machine */
	put_string(out, process ? process->name : NULL);
	buf_u32(out, a->heap.dump.pid);
	memset(buf_extend(out, 20), 0, 20); /* committed and resident bytes, and scales by type */
	buf_u8(out, TAG_STRING);
	put_string(out, "dntrace");
}

static void print(struct report *report)
{
	struct dump *d = report->state;

	put_string(&d->bytes, "!FastSerialization.1");
	begin_object(&d->bytes, "GCHeapDump", 10, 8);
	put_graph(report, &report->analysis->heap);
	put_details(&d->bytes, report->analysis);
	buf_bytes(&d->bytes, (const uint8_t[]){ TAG_END, TAG_END }, 2);
	/* An empty table of forward references, its offset, and the offset of that offset. */
	uint64_t table = d->written + d->bytes.len;
	buf_u32(&d->bytes, 0);
	buf_u32(&d->bytes, table);
	buf_u32(&d->bytes, table + 4);
	write_out(report, 0);
}

static void deinit(struct report *report)
{
	struct dump *d = report->state;

	vec_free(&d->bytes);
	vec_free(&d->usual_sizes);
	vec_free(&d->offsets);
}

const struct report_kind gcdump_export = {
	.name = "gcdump",
	.state_size = sizeof(struct dump),
	.views = 1U << VIEW_STATES,
	.wants_heap_graph = true,
	.finish = finish,
	.print = print,
	.deinit = deinit,
};
