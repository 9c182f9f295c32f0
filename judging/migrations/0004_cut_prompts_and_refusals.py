"""Take back the verdicts of cut prompts, and forget the refusals that may have been of one value alone."""

from django.db import migrations
from django.db.models import Max

from judging.runs.cuts import MIN_WORDS, Count, count_words, cut_counts, cut_error

NO_VERDICT = {"outcome": "failed", "reply": "", "reason": "", "criteria": None, "invalid_kind": ""}


def fail_cut_calls(apps, schema_editor):
    Run, Call, Exchange = (apps.get_model("judging", name) for name in ("Run", "Call", "Exchange"))
    by_model = Call.objects.values_list("run__version__endpoint", "run__version__model")
    most_tokens = {(endpoint, model): most for endpoint, model, most in by_model.annotate(most=Max("input_tokens"))}
    for run in list(Run.objects.filter(version__kind="model").select_related("version")):
        replies = Exchange.objects.filter(call__run=run, call__input_tokens__gt=0).exclude(key="")
        rows = replies.values_list("pk", "request", "call__input_tokens").iterator(200)
        counts = {pk: Count(count_words(request), tokens) for pk, request, tokens in rows}
        long_enough = {count for count in counts.values() if count.words >= MIN_WORDS}
        cut = cut_counts(long_enough, most_tokens.get((run.version.endpoint_id, run.version.model)) or 0)
        for pk, count in counts.items():
            if count not in cut:
                continue
            call = Call.objects.get(pk=pk)
            # A panel's or a cascade's run holds copies of its members' calls, which have no exchange.
            alike = Call.objects.filter(item=call.item_id, order=call.order, input_tokens=count.tokens)
            copies = alike.filter(run__version=run.version, run__rubric=run.rubric_id, cached=True, exchange=None)
            failing = Call.objects.filter(pk__in=[pk, *copies.values_list("pk", flat=True)])
            failing.update(error=cut_error(count.tokens, count.words), prompt_words=count.words, **NO_VERDICT)
            tallied = Call.objects.filter(run__in=failing.values("run__parent"), item=call.item_id, state="done")
            tallied.update(error="A member's prompt was cut.", **NO_VERDICT)
            Exchange.objects.filter(pk=pk).update(key="")


def forget_refusals(apps, schema_editor):
    """A true refusal is learnt again from one rejected request, and its cached replies then serve again."""
    for endpoint in apps.get_model("judging", "Endpoint").objects.all():
        for model, refused in endpoint.refused.items():
            temperatures = set(endpoint.versions.filter(model=model).values_list("temperature", flat=True))
            sure = ("max_tokens", "temperature") if temperatures <= {None, 0, 1} else ("max_tokens",)
            endpoint.refused[model] = [name for name in refused if name in sure]
        endpoint.save(update_fields=["refused"])


class Migration(migrations.Migration):
    dependencies = [("judging", "0003_call_costs")]
    operations = [
        migrations.RunPython(fail_cut_calls, migrations.RunPython.noop),
        migrations.RunPython(forget_refusals, migrations.RunPython.noop),
    ]
