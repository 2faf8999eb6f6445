import re
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from accounts.errors import Refused
from agents.models import Label
from agents.reading import learning
from agents.reading.corpus import LABELS, Example
from agents.roster import route_for
from shop.connection import free_connection
from shop.tables import Columns, Problems, read_table

COLUMNS = Columns(
    names={"text": ["message", "body"], "labels": ["label", "intent", "intents"]},
    required=["text", "labels"],
)


class Command(BaseCommand):
    help = (
        "Train the router on staff's decisions and an optional table; keep the old one if better."
    )

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", nargs="?", type=Path, help="A table with text and labels")
        parser.add_argument("--dry-run", action="store_true", help="Report, and change nothing")

    def handle(self, *args: Any, file: Path | None, dry_run: bool, **options: Any) -> None:
        try:
            imported = examples_in(file) if file else []
            stored = stored_examples()
            free_connection()
            self.stdout.write("Training. This takes a minute or two.")
            report = learning.learn(stored + imported, route_for, dry_run=dry_run)
        except Refused as error:
            raise CommandError(str(error)) from error
        if report.adopted and not dry_run:
            # Kept, so that the next training does not forget them.
            known = {example.text: example.labels for example in stored}
            new = {e.text: list(e.labels) for e in imported if known.get(e.text) != e.labels}
            rows = [Label(text=text, intents=labels) for text, labels in new.items()]
            Label.objects.bulk_create(rows, batch_size=1000)
        self.stdout.write(describe(report, dry_run))


def stored_examples() -> list[Example]:
    newest = Label.objects.exclude(text="").order_by("-pk")[: learning.MAX_LABELS]
    return [
        Example(text, tuple(dict.fromkeys(intents)))
        for text, intents in list(newest.values_list("text", "intents"))[::-1]
        if intents and set(intents) <= set(LABELS)
    ]


def examples_in(file: Path) -> list[Example]:
    examples, problems = [], Problems()
    with read_table(file, COLUMNS) as table:
        for row in table:
            labels = tuple(dict.fromkeys(re.findall(r"\w+", row["labels"].lower())))
            if unknown := [label for label in labels if label not in LABELS]:
                problems.add(row.number, f"“{unknown[0]}” is not a label.")
            elif not labels or not row["text"]:
                problems.add(row.number, f"It has no {'text' if labels else 'label'}.")
            else:
                examples.append(Example(row["text"], labels))
            if len(examples) > learning.MAX_LABELS:
                raise Refused(
                    f"The file has more than {learning.MAX_LABELS:,} rows. Use the newest."
                )
    if problems.count:
        raise Refused("\n".join([*problems.lines(), f"The labels are: {', '.join(LABELS)}."]))
    return examples


def describe(report: learning.Report, dry_run: bool) -> str:
    if not report.adopted:
        verdict = "The new router is worse, so the old one stays."
    elif dry_run:
        verdict = "The new router would replace the old one. Nothing was changed."
    else:
        verdict = "The new router is in use. Workers take it up with their next message."
    return (
        f"{report.labels:,} labelled messages. Compared on {report.compared:,} of them, each "
        "read by a router that had not seen it (95% intervals):\n"
        f"Before  precision {report.before.precision}\n"
        f"        coverage  {report.before.coverage}\n"
        f"After   precision {report.after.precision}\n"
        f"        coverage  {report.after.coverage}\n"
        f"{verdict}"
    )
