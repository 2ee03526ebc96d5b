"""The rules for webhooks, and their undelivered alerts."""

from typing import Annotated

from fastapi import APIRouter
from pydantic import BaseModel, Field

from shotrank.api.alerts import AddedRule, Event, Failure, Rule
from shotrank_workers.web.common import Count, Key, Name, Serial, Served, Text
from shotrank_workers.web.reach import check_webhook

router = APIRouter(tags=["alerts"])


class NewRule(BaseModel, extra="forbid"):
    """Give a `concept`, or else `on` as "done" or "failed"."""

    webhook: Text
    concept: Name | None = None
    on: Event = "moment"
    source: Text | None = None
    quiet_s: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 0
    secret: Text | None = None


@router.get("/alerts")
def list_alert_rules(collection: Served) -> list[Rule]:
    return collection.alerts.list()


@router.post("/alerts", status_code=201)
def add_alert_rule(collection: Served, given: NewRule) -> AddedRule:
    """Add a rule for a webhook on an allowed host. Its `secret` is null if the URL had one."""
    check_webhook(collection, given.webhook)
    return collection.alerts.add(**given.model_dump(), fenced=True)


@router.get("/alerts/failures")
def list_alert_failures(collection: Served, n: Count = 100) -> list[Failure]:
    """The newest alerts that were tried in vain, whether or not they will be again."""
    return collection.alerts.failures(n)


@router.delete("/alerts/failures", status_code=204)
def dismiss_failed_alerts(collection: Served) -> None:
    """Forget all that have failed for good."""
    collection.alerts.dismiss()


@router.post("/alerts/failures/retry", status_code=204)
def retry_all_alerts(collection: Served) -> None:
    collection.alerts.retry(wait=False)


@router.post("/alerts/failures/{alert_id}/retry", status_code=204)
def retry_alert(collection: Served, alert_id: Key) -> None:
    collection.alerts.retry([alert_id], wait=False)


@router.delete("/alerts/failures/{alert_id}", status_code=204)
def dismiss_alert(collection: Served, alert_id: Key) -> None:
    collection.alerts.dismiss([alert_id])


@router.delete("/alerts/{rule_id}", status_code=204)
def remove_alert_rule(collection: Served, rule_id: Serial) -> None:
    """Its undelivered alerts go with it."""
    collection.alerts.remove(rule_id)


@router.post("/alerts/{rule_id}/test", status_code=204)
def test_alert_rule(collection: Served, rule_id: Serial) -> None:
    """Post a signed test message. If it is not taken, the answer is 400 with the cause."""
    collection.alerts.test(rule_id)
