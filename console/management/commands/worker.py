import gc
import os
import signal
import sys
from argparse import ArgumentParser
from typing import Any

from celery.worker import state
from django.conf import settings
from django.core.management import BaseCommand

from console.celery import app
from console.launcher.instance import STOP_SIGNALS
from console.launcher.pool import TaskPool
from console.launcher.supervisor import Supervisor, workers

YOUNG_OBJECTS = 5_000  # Between collections. Most of a job's objects are gone before that.
SWITCH_SECONDS = 0.05  # Each thread that waits for the interpreter wakes this often to ask for it.


class Command(BaseCommand):
    help = "Run agents, payouts and mail. Any number of workers can run at once."
    requires_system_checks = ()

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--queue",
            choices=list(settings.WORKER_THREADS),
            help="serve one queue in this process (default: a child process for each)",
        )

    def handle(self, *args: Any, queue: str | None, **options: Any) -> None:
        if queue is None:
            with Supervisor() as supervisor:
                supervisor.start(*workers())
                supervisor.watch()
        else:
            self.serve(queue)

    def serve(self, queue: str) -> None:
        os.environ["CELERY_SKIP_CHECKS"] = "true"  # They would import every page.
        worker = app.WorkController(
            queues=[queue],
            pool_cls=TaskPool,
            concurrency=settings.WORKER_THREADS[queue],
            without_gossip=True,
            without_heartbeat=True,
            without_mingle=True,
        )
        for number in STOP_SIGNALS:
            signal.signal(number, _finish_running_jobs)
        gc.freeze()  # Or each full collection scans every loaded module.
        gc.set_threshold(YOUNG_OBJECTS)
        if queue == "agents":  # The other queue's imports compute for long, beside payouts.
            sys.setswitchinterval(SWITCH_SECONDS)
        worker.start()
        sys.exit(worker.exitcode)


def _finish_running_jobs(*_: object) -> None:
    state.should_stop = os.EX_OK
