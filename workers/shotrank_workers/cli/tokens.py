"""Commands for the named tokens of the web app and its HTTP API."""

from typing import Annotated

import typer

from shotrank_workers.cli.common import open_collection
from shotrank_workers.cli.output import Format, FormatOption, note, show

app = typer.Typer()
tokens = typer.Typer(help="Add and revoke tokens for the web app.", no_args_is_help=True)
app.add_typer(tokens, name="tokens")

Name = Annotated[str, typer.Argument(help="Whose it is, or what it is for.")]


@tokens.command("add")
def add_token(
    name: Name,
    read_only: Annotated[
        bool, typer.Option("--read-only", help="It can look, search, play and export.")
    ] = False,
) -> None:
    """Make a token and print its secret, which is never shown again."""
    collection = open_collection()
    was_needed = collection.tokens.are_needed()
    print(collection.tokens.add(name, read_only=read_only).secret)
    note("Keep this secret now: it cannot be shown again.")
    if not was_needed:
        own = " Add a full one for yourself." if read_only else ""
        note(f"From now on, every server of {collection.settings.home} asks for a token.{own}")


@tokens.command("list")
def list_tokens(form: FormatOption = Format.TABLE) -> None:
    """List the tokens that are in force."""
    show(found := open_collection().tokens.list(), form, ["name", "read_only", "created_at"])
    if not found:
        note("There is no named token.")


@tokens.command("revoke")
def revoke_token(name: Name) -> None:
    """End a token and its sessions at once."""
    collection = open_collection()
    collection.tokens.revoke(name)
    note(f"Revoked {name!r}.")
    if not (collection.tokens.list() or collection.settings.token):
        note("That was the last, and servers stay closed. Add one, or run `shotrank tokens reset`.")


@tokens.command("reset")
def reset_tokens() -> None:
    """Revoke every token, and go back to having none."""
    open_collection().tokens.reset()
    note(
        "There is no named token. Without SHOTRANK_TOKEN, a server that starts from now on "
        "answers this machine without asking for one."
    )
