"""Commands that look after the rules for webhooks, and their undelivered alerts."""

from enum import StrEnum
from typing import Annotated

import typer

from shotrank_workers.cli.common import NoWait, open_collection
from shotrank_workers.cli.output import Format, FormatOption, note, show, show_json

app = typer.Typer()
alerts = typer.Typer(help="Post new moments and finished videos to webhooks.", no_args_is_help=True)
app.add_typer(alerts, name="alerts")

AlertIds = Annotated[list[str] | None, typer.Argument(metavar="[ALERT]...")]


class On(StrEnum):
    MOMENT = "moment"
    DONE = "done"
    FAILED = "failed"


@alerts.command()
def add(
    webhook: Annotated[str, typer.Option(metavar="URL", help="Where to post.")],
    concept: Annotated[str | None, typer.Argument()] = None,
    on: Annotated[On, typer.Option(help="With done or failed, give no concept.")] = On.MOMENT,
    source: Annotated[
        str | None, typer.Option(help="Only for this file, folder, stream or URL.")
    ] = None,
    quiet: Annotated[
        float, typer.Option(metavar="SECONDS", help="After an alert, drop others for this long.")
    ] = 0,
    secret: Annotated[
        str | None, typer.Option(help="Your own whsec_ secret. By default, one is made.")
    ] = None,
    form: FormatOption = Format.TABLE,
) -> None:
    """Post each new moment of a concept, or each video that is done or has failed.

    Prints the secret that signs them.
    """
    rules = open_collection().alerts
    rule = rules.add(concept, webhook, on=on.value, source=source, quiet_s=quiet, secret=secret)
    what = f"new moment of {rule.concept}" if rule.concept else f"{rule.on} video"
    where = f" from {rule.source}" if rule.source else ""
    note(f"Rule {rule.id} posts each {what}{where} to {rule.webhook}, signed with this secret:")
    if form == Format.TABLE:
        print(rule.secret)
    else:
        show_json(rule) if form == Format.JSON else show([rule], form)


@alerts.command("list")
def list_rules(form: FormatOption = Format.TABLE) -> None:
    """List the rules, with how many of their alerts wait, have failed or were dropped."""
    show(open_collection().alerts.list(), form)


@alerts.command()
def remove(
    rule: Annotated[str, typer.Argument(help="A rule's id, or a concept for all of its rules.")],
    webhook: Annotated[
        str | None, typer.Option(metavar="URL", help="Only those that post here.")
    ] = None,
) -> None:
    """Remove rules, with their undelivered alerts."""
    for rule_id in open_collection().alerts.remove(
        int(rule) if rule.isdecimal() else rule, webhook
    ):
        note(f"Removed rule {rule_id}.")


@alerts.command()
def test(rule: Annotated[int, typer.Argument(help="A rule's id.")]) -> None:
    """Post a signed test message to a rule's webhook."""
    open_collection().alerts.test(rule)
    note("The receiver took the test.")


@alerts.command()
def failures(
    n: Annotated[int, typer.Option("-n", min=1)] = 100, form: FormatOption = Format.TABLE
) -> None:
    """List the newest alerts that were tried in vain."""
    columns = ["id", "rule_id", "webhook", "type", "created_at", "state", "attempts", "error"]
    show(open_collection().alerts.failures(n), form, columns)


@alerts.command()
def retry(ids: AlertIds = None, no_wait: NoWait = False) -> None:
    """Send undelivered alerts now: those given, or all."""
    rules = open_collection().alerts
    note(f"Alerts queued again: {len(rules.retry(ids or None, wait=not no_wait)):,}.")
    left = sum(rule.waiting + rule.failed for rule in rules.list())
    if ids:
        left = sum(failure.id in ids for failure in rules.failures(left))
    if left and not no_wait:
        note(f"Alerts still undelivered: {left:,}. See `shotrank alerts failures`.")
        raise typer.Exit(1)


@alerts.command()
def dismiss(ids: AlertIds = None) -> None:
    """Forget undelivered alerts: those given, or all that have failed for good."""
    note(f"Alerts dismissed: {len(open_collection().alerts.dismiss(ids or None)):,}.")
