import json
from argparse import ArgumentParser
from collections import Counter
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError

from tickets.mail.archives import Importer, mails_in
from tickets.mail.receiving import Plan
from tickets.models import Mail


def as_json(path: Path, plan: Plan) -> str:
    letter = plan.letter
    return json.dumps(
        {
            "kind": plan.kind,
            "text": letter.text if letter else "",
            "file": str(path),
            "from": letter.sender if letter else "",
            "subject": letter.subject if letter else "",
            "attachments": [name for name, _ in letter.attachments] if letter else [],
            "ticket": plan.ticket_id,
            "why": plan.why,
        }
    )


class Command(BaseCommand):
    help = "Take in mail from .eml and mbox files. Old mail goes to a person and is never answered."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
        parser.add_argument("--dry-run", action="store_true", help="Store nothing.")
        parser.add_argument("--json", action="store_true", help="Print one line for each mail.")
        parser.add_argument("--old", action="store_true", help="Treat even today's mail as old.")

    def handle(self, *_: str, **options: Any) -> None:
        for path in options["files"]:
            if path.is_dir() or not path.exists():
                raise CommandError(f"{path} is not a file. Nothing was imported.")
        importer = Importer(dry_run=options["dry_run"], all_old=options["old"])
        counts: Counter[str] = Counter()
        for path in options["files"]:
            for number, (raw, archived) in enumerate(mails_in(path), start=1):
                plan = importer.take(raw, archived=archived)
                counts[str(plan.kind)] += 1
                if options["json"]:
                    self.stdout.write(as_json(path, plan))
                if plan.kind == Mail.Kind.UNREADABLE:
                    where = f"{path}, mail {number}" if archived else path
                    self.stderr.write(f"{where} is set aside. {plan.why}")
        if not options["json"]:
            found = ", ".join(f"{count} {kind}" for kind, count in counts.most_common())
            ending = " Nothing was stored." if options["dry_run"] else ""
            self.stdout.write(f"Read {counts.total()} mail(s): {found}.{ending}")
        if set(counts) == {Mail.Kind.UNREADABLE}:
            raise CommandError("No mail could be read.")
