#include "base/clock.h"
#include "kernel/cycles.h"
#include "kernel/workload.h"
#include "unit.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define UID "6f1d3c52-9b0e-4a57-8d21-0c4e7a9b3f10"
#define SLICES                                      \
	"/kubepods.slice/kubepods-burstable.slice/" \
	"kubepods-burstable-pod6f1d3c52_9b0e_4a57_8d21_0c4e7a9b3f10.slice"

TEST(a_cgroup_tells_of_its_container_pod_and_unit)
{
	static const char *const cases[][4] = {
		{ SLICES "/cri-containerd-" ID ".scope", ID, UID, "" },
		{ SLICES "/crio-" ID ".scope/container", ID, UID, "" },
		{ SLICES "/crio-conmon-" ID ".scope", "", UID, "" },
		{ "/kubepods/burstable/pod" UID "/" ID, ID, UID, "" },
		{ "/kubepods/pod" UID "/crio-" ID, ID, UID, "" },
		{ "/../../pod" UID "/" ID, ID, UID, "" },
		{ "/system.slice/docker-" ID ".scope", ID, "", "" },
		{ "/machine.slice/libpod-" ID ".scope/container", ID, "", "" },
		{ "/system.slice/system-shop.slice/shop@1.service/worker", "", "",
		  "shop@1.service" },
		{ "/user.slice/user-0.slice/user@0.service/app.slice/podcast.service", "", "",
		  "podcast.service" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		auto_workload struct workload w = { 0 };
		workload_read_cgroup(&w, cases[i][0]);
		assert_string_equal(w.container_id ?: "", cases[i][1]);
		assert_string_equal(w.pod_uid ?: "", cases[i][2]);
		assert_string_equal(w.unit ?: "", cases[i][3]);
	}
}

/* One CPU runs at 4 GHz and the other at 2 GHz, until the first slows down to 1 GHz. */
TEST(samples_of_cycles_weigh_what_they_took_on_their_cpu)
{
	struct cycle_weights weights = { .period = 4000000, .usual_ns = MILLISECOND };
	struct cycle_reading totals[2] = { 0 };
	uint64_t sampled[2] = { 0 };

	for (int round = 0; round < 200; round++) {
		for (uint32_t cpu = 0; cpu < 2; cpu++) {
			uint64_t cycles = 100 * MILLISECOND * (cpu ? 2 : round < 100 ? 4 : 1);
			sampled[cpu] += cycles / weights.period * cycle_weights_of(&weights, cpu);
			totals[cpu].cycles += cycles;
			totals[cpu].ns += 100 * MILLISECOND;
			cycle_weights_update(&weights, cpu, totals[cpu]);
		}
	}
	for (uint32_t cpu = 0; cpu < 2; cpu++)
		assert_in_range(sampled[cpu], 19800 * MILLISECOND, 20200 * MILLISECOND);
	vec_free(&weights.cpus);
}

TEST(busy_time_leaves_out_idle_time_and_offline_cpus)
{
	char text[] = "cpu  9 9 9 9 9 9 9 0\ncpu0 100 0 50 7000 30 0 50 0\ncpu2 300 0 0 1 0 0 0 "
		      "0\nintr 5\n";
	auto_vec cycle_reading_list readings = { 0 };

	vec_slot(&readings, 2)->cycles = 1;
	cycle_readings_set_busy_time(&readings, text);
	assert_int_equal(readings.at[0].ns, 2 * SECOND);
	assert_int_equal(readings.at[1].ns, 0);
	assert_int_equal(readings.at[2].ns, 3 * SECOND);
}
