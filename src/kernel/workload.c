#include "kernel/workload.h"

#include <fcntl.h>
#include <glob.h>
#include <jansson.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "base/text.h"

#define ID_LENGTH 64
#define MAX_STATE_BYTES (4 * MIB)
#define MAX_ANCESTORS 16
#define HEX "0123456789abcdef"

static void set_once(char **slot, const char *text, size_t len)
{
	if (!*slot && text && len && *text)
		*slot = xstrndup(text, len);
}

/* Docker, containerd, CRI-O and Podman all put the container's id into the name of its cgroup. */
static const char *id_in(const char *name)
{
	for (size_t digits; *name; name += digits ?: 1) {
		if ((digits = strspn(name, HEX)) == ID_LENGTH)
			return name;
	}
	return NULL;
}

/* The driver cgroupfs writes podUID, and the driver systemd kubepods-...-podUID.slice with
 * underscores. */
static char *pod_uid_in(const char *name)
{
	const char *at = text_starts(name, "pod") ? name : strstr(name, "-pod");
	const char *uid = at ? strstr(at, "pod") + strlen("pod") : "";
	size_t len = strspn(uid, HEX "-_");

	if (len != 32 && len != 36)
		return NULL;
	char *copy = xstrndup(uid, len);
	for (char *underscore; (underscore = strchr(copy, '_'));)
		*underscore = '-';
	return copy;
}

void workload_read_cgroup(struct workload *w, const char *path)
{
	auto_free char *copy = xstrdup(path);

	for (char *rest = copy, *name; (name = text_next_item(&rest, "/"));) {
		w->pod_uid = w->pod_uid ?: pod_uid_in(name);
		if (id_in(name) && !strstr(name, "conmon")) {
			free(w->container_id);
			w->container_id = xstrndup(id_in(name), ID_LENGTH);
		} else if (text_ends(name, ".service") ||
			   (text_ends(name, ".scope") && !id_in(name))) {
			replace_string(&w->unit, name);
		}
	}
}

/* In a container that sees the host's processes, the host's files are below the root of process 1.
 */
static void find_files(const char *pattern, glob_t *ret)
{
	auto_free char *on_host = xasprintf("/proc/1/root%s", pattern);

	*ret = (glob_t){ 0 };
	if (glob(pattern, GLOB_BRACE, NULL, ret) != 0)
		glob(on_host, GLOB_BRACE, NULL, ret);
}

#define auto_glob __attribute__((cleanup(globfree)))

/* Returns the first file that matches, or NULL. The caller frees it. */
static printf_like(1) char *find_file(const char *format, ...)
{
	auto_vec struct buf pattern = { 0 };
	auto_glob glob_t found;
	va_list args;

	va_start(args, format);
	buf_vprintf(&pattern, format, args);
	va_end(args);
	find_files(buf_string(&pattern), &found);
	return found.gl_pathc ? xstrdup(found.gl_pathv[0]) : NULL;
}

static json_t *read_json(const char *path)
{
	auto_vec struct buf text = { 0 };

	return path && file_read(path, MAX_STATE_BYTES, &text) == 0 ?
		       json_loads(buf_string(&text), 0, NULL) :
		       NULL;
}

/* The kubelet names a link POD_NAMESPACE_CONTAINER-ID.log, and a directory NAMESPACE_POD_UID. */
static void read_kubelet_logs(struct workload *w)
{
	auto_free char *link =
		w->container_id ? find_file("/var/log/containers/*_*_*-%s.log", w->container_id) :
				  NULL;
	auto_free char *directory =
		link || !w->pod_uid ? NULL : find_file("/var/log/pods/*_*_%s", w->pod_uid);

	if (!link && !directory)
		return;
	char *rest = strrchr(link ?: directory, '/') + 1;
	const char *first = strsep(&rest, "_"), *second = strsep(&rest, "_");
	set_once(&w->pod, link ? first : second, SIZE_MAX);
	set_once(&w->namespace, link ? second : first, SIZE_MAX);
	if (link)
		set_once(&w->container, rest, strrchr(rest, '-') - rest);
}

/* The kubelet mounts a file from pods/UID/containers/NAME/ into each container. */
static void read_mounts(struct workload *w, pid_t pid)
{
	auto_free char *mounts = file_text("/proc/%d/mountinfo", pid);
	auto_free char *prefix = xasprintf("/pods/%s/containers/", w->pod_uid);
	const char *at = mounts ? strstr(mounts, prefix) : NULL;

	if (at)
		set_once(&w->container, at + strlen(prefix), strcspn(at + strlen(prefix), "/ "));
}

static void read_engine_files(struct workload *w)
{
	auto_free char *docker_path =
		find_file("/var/lib/docker/containers/%s/config.v2.json", w->container_id);
	auto_free char *bundle_path =
		docker_path ?
			NULL :
			find_file("/run/containerd/io.containerd.runtime.v2.task/*/%s/config.json",
				  w->container_id);
	json_auto_t *root = read_json(docker_path ?: bundle_path);
	const char *name = json_string_value(
		docker_path ?
			json_object_get(root, "Name") :
			json_object_get(json_object_get(root, "annotations"), "nerdctl/name"));

	set_once(&w->container, name ? name + (*name == '/') : NULL, SIZE_MAX);
}

/* Podman runs each container below a conmon, whose arguments have its id and name. */
static void read_conmon(struct workload *w, pid_t pid)
{
	for (int depth = 0;
	     depth < MAX_ANCESTORS && (pid = (pid_t)proc_status_number(pid, pid, "PPid")) > 1;
	     depth++) {
		auto_free char *name = proc_thread_name(pid, pid);
		auto_free char *arguments =
			name && strcmp(name, "conmon") == 0 ? proc_command_line(pid, '\n') : NULL;
		const char *previous = "";
		for (char *rest = arguments, *word; (word = text_next_item(&rest, "\n"));
		     previous = word) {
			if (strcmp(previous, "-c") == 0 && id_in(word) == word)
				set_once(&w->container_id, word, ID_LENGTH);
			else if (strcmp(previous, "-n") == 0)
				set_once(&w->container, word, SIZE_MAX);
		}
		if (arguments)
			return;
	}
}

static bool shares_mounts(pid_t pid, pid_t other)
{
	auto_free char *ours = proc_link(pid, "ns/mnt");
	auto_free char *theirs = proc_link(other, "ns/mnt");

	return ours && theirs && strcmp(ours, theirs) == 0;
}

/* runc and crun, run by hand, keep a directory for each container, with the id of its first
 * process. */
static void read_oci_state(struct workload *w, pid_t pid)
{
	auto_glob glob_t found;

	find_files("/run/{runc/*/state.json,crun/*/status}", &found);
	for (size_t i = 0; i < found.gl_pathc && !w->container; i++) {
		json_auto_t *state = read_json(found.gl_pathv[i]);
		pid_t first =
			(pid_t)json_integer_value(json_object_get(state, "init_process_pid") ?:
							  json_object_get(state, "pid"));
		*strrchr(found.gl_pathv[i], '/') = '\0';
		if (first > 0 && shares_mounts(pid, first))
			set_once(&w->container, text_basename(found.gl_pathv[i]), SIZE_MAX);
	}
}

struct workload workload_of(pid_t pid)
{
	auto_free char *cgroups = file_text("/proc/%d/cgroup", pid);
	struct workload w = { 0 };

	for (char *rest = cgroups, *line; (line = text_next_item(&rest, "\n"));)
		workload_read_cgroup(&w, strchr(line, '/') ?: "");
	read_kubelet_logs(&w);
	if (!w.container && w.pod_uid)
		read_mounts(&w, pid);
	if (!w.container && w.container_id)
		read_engine_files(&w);
	if (!w.container && !w.pod_uid)
		read_conmon(&w, pid);
	if (!w.container && !w.container_id)
		read_oci_state(&w, pid);
	return w;
}

void workload_deinit(struct workload *w)
{
	free(w->container_id);
	free(w->container);
	free(w->pod);
	free(w->namespace);
	free(w->pod_uid);
	free(w->unit);
}

char *workload_node(void)
{
	static const char user[] = "system:node:";
	auto_free char *path = find_file("/etc/kubernetes/kubelet.conf") ?:
				       find_file("/var/lib/kubelet/kubeconfig");
	auto_free char *settings = path ? file_text("%s", path) : NULL;
	const char *at = settings ? strstr(settings, user) : NULL, *given = getenv("NODE_NAME");
	struct utsname system;

	if (given && *given)
		return xstrdup(given);
	if (at)
		return xstrndup(at + strlen(user), strcspn(at + strlen(user), "@\"' \r\n"));
	uname(&system);
	return xstrdup(system.nodename);
}
