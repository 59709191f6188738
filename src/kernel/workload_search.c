#include "kernel/workload_search.h"

#include "base/map.h"
#include "base/text.h"
#include "kernel/cgroup.h"
#include "kernel/workload.h"

#define SHORTEST_ID 3

/* The processes of one workload that matches. */
struct match {
	pid_list pids;
	bool by_name;
};

const char *workload_kind_name(enum workload_kind kind)
{
	return (const char *const[]){ "container", "pod", "unit" }[kind];
}

static bool equals(const char *text, const char *other)
{
	return text && strcmp(text, other) == 0;
}

static bool is_short_for(const char *id, const char *name)
{
	return id && strlen(name) >= SHORTEST_ID && strncasecmp(id, name, strlen(name)) == 0;
}

/* Returns what tells the workload from others if it matches, and else NULL. The caller frees it. */
static char *identify(enum workload_kind kind, const struct workload *w, const char *name,
		      bool *by_name)
{
	auto_free char *pod = w->pod ? xasprintf("%s/%s", w->namespace, w->pod) : NULL;
	auto_free char *service = xasprintf("%s.service", name);

	if (kind == WORKLOAD_UNIT)
		return (*by_name = equals(w->unit, name) || equals(w->unit, service)) ?
			       xstrdup(w->unit) :
			       NULL;
	if (kind == WORKLOAD_POD) {
		*by_name = equals(pod, name) || equals(w->pod, name);
		return *by_name || is_short_for(w->pod_uid, name) ? xstrdup(pod ?: w->pod_uid) :
								    NULL;
	}
	*by_name = equals(w->container, name);
	/* kubectl shows an id as containerd://ID. */
	if (!*by_name && !is_short_for(w->container_id, text_basename(name)))
		return NULL;
	return xasprintf("%.*s%s%s", w->container_id ? SHORT_ID_LENGTH : INT32_MAX,
			 w->container_id ?: w->container, pod ? " in " : "", pod ?: "");
}

static bool matches_all(const struct workload_query *query, const struct workload *w)
{
	for (enum workload_kind kind = 0; kind < WORKLOAD_KINDS; kind++) {
		auto_free char *key = query->names[kind] ? identify(kind, w, query->names[kind],
								    &(bool){ false }) :
							   NULL;
		if (query->names[kind] && !key)
			return false;
	}
	return true;
}

static bool has_only(const char *directory, const pid_list *pids)
{
	auto_vec pid_list members = { 0 };
	size_t known = 0;

	cgroup_members(directory, &members);
	vec_each(member, &members) {
		bool is_known = proc_has_ended(*member);
		vec_each(pid, pids)
			is_known |= *pid == *member;
		known += is_known;
	}
	return members.len && known == members.len;
}

/* Returns the innermost cgroup that holds all the processes, unless it holds others too. */
static char *common_cgroup(const pid_list *pids)
{
	char *common = NULL;

	vec_each(pid, pids) {
		auto_free char *own = cgroup_for_perf(*pid);
		common = common ?: own ? xstrdup(own) : NULL;
		while (own && strchr(common, '/') &&
		       (!text_starts(own, common) || !strchr("/", own[strlen(common)])))
			*strrchr(common, '/') = '\0';
	}
	if (common && has_only(common, pids))
		return common;
	free(common);
	return NULL;
}

static void list_matches(const struct workload_query *query, enum workload_kind kind,
			 struct map *matches)
{
	auto_vec pid_list pids = { 0 };

	proc_list(&pids);
	vec_each(pid, &pids) {
		auto_workload struct workload workload = workload_of(*pid);
		bool by_name = false;
		auto_free char *key =
			matches_all(query, &workload) ?
				identify(kind, &workload, query->names[kind], &by_name) :
				NULL;
		struct match *match = key ? map_intern_text(matches, key, sizeof(*match)) : NULL;
		if (!match)
			continue;
		match->by_name |= by_name;
		vec_push(&match->pids, *pid);
	}
}

struct error *workload_find(const struct workload_query *query, pid_list *out, char **cgroup)
{
	enum workload_kind kind = query->names[WORKLOAD_CONTAINER] ? WORKLOAD_CONTAINER :
				  query->names[WORKLOAD_POD]	   ? WORKLOAD_POD :
								     WORKLOAD_UNIT;
	const char *name = query->names[kind];
	auto_map struct map matches = { 0 };
	auto_vec struct buf names = { 0 };
	bool by_name = false;
	size_t count = 0;

	list_matches(query, kind, &matches);
	map_each(struct match, match, &matches)
		by_name |= match->by_name;
	map_each(struct match, match, &matches) {
		if (match->by_name == by_name) {
			buf_printf(&names, "%s%s", count++ ? ", " : "",
				   (const char *)map_key(match));
			vec_each(pid, &match->pids)
				vec_push(out, *pid);
		}
		vec_free(&match->pids);
	}
	if (!count)
		return error_remedy(error_with(STATUS_ARGUMENT, "no %s '%s' is running",
					       workload_kind_name(kind), name),
				    "'dntrace ps' shows those of the .NET processes%s",
				    geteuid() ? "; most names can be read only by root" : "");
	if (count > 1)
		return error_remedy(error_with(STATUS_ARGUMENT, "'%s' fits %zu %ss: %s", name,
					       count, workload_kind_name(kind), buf_string(&names)),
				    "give one of those");
	*cgroup = common_cgroup(out);
	return NULL;
}
