"""The Celery app. A message is only a wake-up: PostgreSQL holds the work."""

import os
import ssl

from celery import Celery, signals
from django.conf import settings

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "console.settings")

SECONDS_BETWEEN = {"console.sweep": 2, "console.poll_mail": 30, "console.housekeep": 60}
TLS = {"ssl_cert_reqs": ssl.CERT_REQUIRED} if settings.REDIS_URL.startswith("rediss:") else None

app = Celery("answerable")
app.conf.update(
    broker_url=settings.REDIS_URL.replace("unix://", "redis+socket://").replace(
        "?db=", "?virtual_host="
    ),
    broker_use_ssl=TLS,
    # A sender gives up at once, since the sweeper recovers the work; a worker waits for ever.
    broker_transport_options={
        "socket_connect_timeout": 1,
        "socket_timeout": 2,
        "max_retries": 0,
        "ack_emulation": False,  # Nor does Redis need a copy of each wake-up that is in hand.
    },
    task_publish_retry_policy={"max_retries": 1, "interval_start": 0},
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    task_ignore_result=True,
    task_default_queue="default",
    task_routes={"agents.advance": {"queue": "agents"}},
    worker_prefetch_multiplier=0,  # console.launcher.pool limits how much a worker takes.
    worker_enable_remote_control=False,
    beat_schedule={
        task: {"task": task, "schedule": seconds, "options": {"expires": seconds}}
        for task, seconds in SECONDS_BETWEEN.items()
    },
)
app.set_default()
app.autodiscover_tasks()


@signals.setup_logging.connect
def keep_our_logging(**_: object) -> None:
    """Celery replaces the logging settings unless this signal has a receiver."""
