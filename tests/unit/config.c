#include "clr/schemas.h"
#include "config/profiles.h"
#include "config/tracepoint_map.h"
#include "unit.h"

static char *parsed(const char *list)
{
	__attribute__((cleanup(plan_deinit))) struct plan plan;
	struct buf text = { 0 };

	plan_init(&plan);
	struct error *err = plan_set(&(struct plan_scope){ .plan = &plan }, "providers", list);
	if (err)
		buf_printf(&text, "exit %d", err->status);
	for (size_t i = 0; !err && i < plan.providers.len; i++) {
		const struct provider_spec *spec = &plan.providers.at[i];
		buf_printf(&text, "%s %lx %u %s|", spec->name, spec->keywords, spec->level,
			   spec->arguments ?: "-");
	}
	error_free(err);
	return buf_string(&text);
}

TEST(providers_follow_dotnet_traces_grammar)
{
	assert_text(parsed("A"), "A 0 4 -|");
	assert_text(parsed(" A:10:Verbose ,, B::9"), "A 10 5 -|B 0 5 -|");
	assert_text(parsed("A:0xFFFFFFFFFFFFFFFF:1:k=a:b;"), "A ffffffffffffffff 1 k=a:b|");
	assert_text(parsed("A:::Spec=\"x=1;y=2,z\";n=\\\"q\\\";t=\\n"),
		    "A 0 4 Spec=\"x=1;y=2,z\";n=q;t=\n|");
	assert_text(parsed(":1"), "exit 3");
	assert_text(parsed("A:-1"), "exit 2");
	assert_text(parsed("A:10000000000000000"), "exit 2");
	assert_text(parsed("A:::k=1;k=2"), "exit 2");
	assert_text(parsed("A:::k=\\q"), "exit 2");
}

TEST(a_repeated_provider_is_merged)
{
	assert_text(parsed("A:1:2,a:4:5"), "A 5 5 -|");
	assert_text(parsed("A:1:0,A:4:5"), "A 5 0 -|");
	assert_text(parsed("A:::x=1,A:::y=2;x=1"), "A 0 4 x=1;y=2|");
	assert_text(parsed("A:::x=1,A:::x=2"), "exit 3");
}

TEST(profiles_combine_by_union)
{
	__attribute__((cleanup(plan_deinit))) struct plan plan;

	plan_init(&plan);
	assert_ok(profiles_apply(&plan, "collect-linux", "dotnet-common, GC-VERBOSE,database"));
	assert_int_equal(plan.providers.at[0].keywords, 0x100003801F);
	assert_int_equal(plan.providers.at[0].level, 5);
	assert_non_null(strstr(plan.providers.at[2].arguments,
			       "Activity1Stop:\r\nMicrosoft.EntityFrameworkCore/"));
}

TEST(only_events_without_text_go_through_the_kernel_by_default)
{
	route_list routes = { 0 };
	size_t checked = 0;

	assert_ok(routes_add_builtin(&routes));
	vec_each(tracepoint, &routes_find(&routes, CLR_PROVIDER)->tracepoints) {
		vec_each(id, &tracepoint->ids) {
			auto_draft struct schema_draft draft = {
				.schema = { .provider = CLR_PROVIDER, .name = "", .id = *id }
			};
			catalogue_describe(&draft);
			assert_true(draft.schema.catalogued);
			vec_each(field, &draft.fields)
				assert_true(field->type != FIELD_WIDE_STRING ||
					    tracepoint->unbounded);
			checked++;
		}
	}

	assert_true(checked > 40);
	assert_error(
		routes_parse("f",
			     "provider=A\n[tracepoint a]\nevents=1-3\n[tracepoint b]\nevents=2",
			     &routes),
		"f:5: event 2 is listed twice");
	routes_free(&routes);
}
