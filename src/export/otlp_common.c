#include "export/otlp_common.h"

#include "base/text.h"

void otlp_put_text(struct buf *message, unsigned field, const char *text)
{
	auto_vec struct buf valid = { 0 };

	while (*text)
		text_put(&valid, text_next(&text));
	pb_part(message, field, &valid);
}

static void put_pair(struct buf *message, unsigned field, const char *key, struct buf *any_value)
{
	auto_vec struct buf pair = { 0 };

	otlp_put_text(&pair, 1, key);
	pb_part(&pair, 2, any_value);
	pb_part(message, field, &pair);
}

void otlp_put_attribute(struct buf *message, unsigned field, const char *key, const char *value)
{
	auto_vec struct buf any_value = { 0 };

	if (!value || !*value)
		return;
	otlp_put_text(&any_value, 1, value);
	put_pair(message, field, key, &any_value);
}

void otlp_put_number_attribute(struct buf *message, unsigned field, const char *key, uint64_t value)
{
	auto_vec struct buf any_value = { 0 };

	pb_number(&any_value, 3, value);
	put_pair(message, field, key, &any_value);
}

/* Returns the name that OpenTelemetry's conventions have for one of our labels. */
static const char *attribute_name(const label_list *labels, const char *label)
{
	static const char *const names[][2] = { { "service_name", "service.name" },
						{ "host", "host.name" },
						{ "runtime_version", "process.runtime.version" },
						{ "namespace", "k8s.namespace.name" },
						{ "pod", "k8s.pod.name" },
						{ "node", "k8s.node.name" },
						{ "container_id", "container.id" },
						{ "container_name", "container.name" } };

	if (strcmp(label, "container") == 0)
		return *labels_get(labels, "pod") ? "k8s.container.name" : "container.id";
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (strcmp(label, names[i][0]) == 0)
			return names[i][1];
	}
	return label;
}

void otlp_put_resource(struct buf *request, const label_list *labels, struct buf *items)
{
	auto_vec struct buf whole = { 0 };
	auto_vec struct buf scope = { 0 };
	auto_vec struct buf part = { 0 };

	vec_each(label, labels)
		otlp_put_attribute(&part, 1, attribute_name(labels, label->name), label->value);
	pb_part(&whole, 1, &part);
	otlp_put_text(&part, 1, "dntrace");
	otlp_put_text(&part, 2, PACKAGE_VERSION);
	pb_part(&scope, 1, &part);
	buf_bytes(&scope, items->at, items->len);
	items->len = 0;
	pb_part(&whole, 2, &scope);
	pb_part(request, 1, &whole);
}
