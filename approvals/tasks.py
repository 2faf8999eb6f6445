from celery import shared_task

from approvals import comparison, payouts, statement


@shared_task(name="approvals.pay")
def pay(payout_id: int) -> None:
    payouts.pay(payout_id)


@shared_task(name="approvals.fetch_statement")
def fetch_statement() -> None:
    statement.fetch_statement()
    comparison.compare_ahead()
