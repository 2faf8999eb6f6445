"""An uploaded file of orders: checked by the worker, previewed, and imported once confirmed."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from uuid import uuid4

from django.conf import settings
from django.core.files.uploadedfile import UploadedFile
from django.db.models import F, QuerySet
from django.utils import timezone

from accounts.errors import Refused, Stale
from shop.models import Upload
from shop.orders.files import HABITS, Habits, Report, import_orders

LARGEST = 200 * 2**20
KEPT_FOR = timedelta(days=1)
MOST_ATTEMPTS = 3
INTERRUPTED = (
    "The worker stopped three times while reading this file, so only some of its orders may be "
    "saved. Save it as CSV or split it, and upload it again: a repeat duplicates nothing."
)
State = Upload.State


def add_upload(file: "UploadedFile[bytes]", *, author: str) -> Upload:
    if (file.size or 0) > LARGEST:
        raise Refused("An upload can be up to 200 MB. Use the import_orders command for more.")
    upload = Upload(name=(file.name or "")[-200:], author=author)
    upload.file.save(uuid4().hex, file)
    return upload


def check_again(upload_id: int, choices: Mapping[str, object]) -> None:
    habits = {name: choices.get(name, "") for name in HABITS}
    idle = Upload.objects.filter(pk=upload_id, state__in=[State.CHECKED, State.REFUSED])
    queue(idle, State.CHECKING, habits=habits)


def confirm(upload_id: int, *, author: str) -> None:
    queue(Upload.objects.filter(pk=upload_id, state=State.CHECKED), State.IMPORTING, author=author)


def queue(upload: QuerySet[Upload], state: str, **fields: object) -> None:
    fresh = {"stage": "", "done": 0, "total": 0, "attempts": 0, "lease_until": timezone.now()}
    if not upload.update(state=state, **fresh, **fields):
        raise Stale("This upload has moved on. Reload the page to see where it stands.")


def due_uploads() -> QuerySet[Upload]:
    """Those waiting for a worker, or left by one that died."""
    return Upload.objects.filter(state__in=Upload.WORKING, lease_until__lte=timezone.now())


def lease() -> datetime:
    return timezone.now() + timedelta(seconds=max(settings.LEASE_SECONDS, 60))


def process(upload_id: int) -> None:
    claim = due_uploads().filter(pk=upload_id)
    if not claim.update(lease_until=lease(), attempts=F("attempts") + 1):
        return
    upload = Upload.objects.get(pk=upload_id)
    mine = Upload.objects.filter(pk=upload_id, state=upload.state, attempts=upload.attempts)

    def progress(stage: str, done: int, total: int) -> None:
        mine.update(stage=stage, done=done, total=total, lease_until=lease())

    previewing = upload.state == State.CHECKING
    report = Report(errors=[INTERRUPTED])
    if upload.attempts <= MOST_ATTEMPTS:
        with upload.file.open("rb") as file:
            report = import_orders(
                file,
                Habits.chosen(upload.habits),
                name=upload.name,
                author=upload.author,
                dry_run=previewing,
                progress=progress,
            )
    state = State.REFUSED if report.errors else State.CHECKED if previewing else State.IMPORTED
    # A row that still named its deleted file would be reported as a loss by each backup.
    stored = "" if state == State.IMPORTED else upload.file.name
    if mine.update(state=state, report=report.as_dict(), file=stored) and not stored:
        upload.file.delete(save=False)


def discard(uploads: QuerySet[Upload]) -> None:
    for upload in uploads:
        upload.file.delete(save=False)
        upload.delete()


def discard_old_uploads() -> None:
    discard(Upload.objects.filter(created_at__lt=timezone.now() - KEPT_FOR))
