#include "export/labels.h"

#include "base/buf.h"
#include "base/text.h"

#define MAX_NAME 100
#define MAX_VALUE 250
#define OWN_LABELS 4

void labels_set(label_list *labels, const char *name, const char *value)
{
	auto_free char *safe = text_printable(value ?: "");
	size_t len = strnlen(safe, MAX_VALUE);

	while ((safe[len] & 0xc0) == 0x80) /* Do not cut within a UTF-8 character. */
		len--;
	vec_each(label, labels) {
		if (strcmp(label->name, name) != 0)
			continue;
		free(label->name);
		free(label->value);
		*label = labels->at[--labels->len];
		break;
	}
	if (len)
		vec_push(labels, (struct series_label){ xstrdup(name), xstrndup(safe, len) });
}

struct error *labels_parse(label_list *labels, const char *text)
{
	auto_free char *name = xstrndup(text, strcspn(text, "="));
	auto_free char *valid = text_identifier(name);
	const char *value = text + strlen(name);

	if (!*name || strcmp(name, valid) != 0 || text_starts(name, "__") ||
	    strlen(name) > MAX_NAME || !*value || !value[1] || strlen(value + 1) > MAX_VALUE)
		return error_remedy(error_with(STATUS_ARGUMENT, "'%s' is no label", text),
				    "write NAME=VALUE: a name of letters, digits and underscores, "
				    "and a value of 1 to %d bytes",
				    MAX_VALUE);
	labels_set(labels, name, value + 1);
	return labels->len > MAX_LABELS - OWN_LABELS ?
		       error_with(STATUS_ARGUMENT, "there can be %d labels at most",
				  MAX_LABELS - OWN_LABELS) :
		       NULL;
}

const char *labels_get(const label_list *labels, const char *name)
{
	vec_each(label, labels) {
		if (strcmp(label->name, name) == 0)
			return label->value;
	}
	return "";
}

char *labels_text(const label_list *labels)
{
	struct buf text = { 0 };

	vec_each(label, labels)
		buf_printf(&text, "%s%s=%s", text.len ? " " : "", label->name, label->value);
	return buf_string(&text);
}

void labels_free(label_list *labels)
{
	vec_each(label, labels) {
		free(label->name);
		free(label->value);
	}
	vec_free(labels);
}

void labels_of_process(label_list *labels, const struct process *process, size_t most)
{
	const char *names[] = { process->service, process->entry_assembly, process->name,
				"unknown" };
	const char *const *service = names;
	bool is_in_pod = process->pod && *process->pod;
	const struct series_label extras[] = { { "namespace", process->namespace },
					       { "pod", process->pod },
					       { is_in_pod ? "container_id" : "container_name",
						 is_in_pod ? process->container :
							     process->container_name } };

	while (!*service || !**service)
		service++;
	labels_set(labels, "service_name", *service);
	/* In Kubernetes, every tool's label of that name has the container's name. */
	labels_set(labels, "container",
		   is_in_pod && *process->container_name ? process->container_name :
							   process->container);
	labels_set(labels, "runtime_version", process->runtime_version);
	for (size_t i = 0; i < ARRAY_SIZE(extras) && labels->len < most; i++)
		labels_set(labels, extras[i].name, extras[i].value);
}
