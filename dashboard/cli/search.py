"""`codexdash search`."""

from __future__ import annotations

from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, Any

import click
from msgspec import structs

from dashboard import search_terms, text, units
from dashboard.backend import Backend
from dashboard.cli import public_json
from dashboard.cli.masking import Masking, redact_option
from dashboard.cli.options import Filters, as_text, filter_options
from dashboard.cli.output import Printer, print_json
from dashboard.cli.with_backend import with_backend
from dashboard.errors import UserError
from dashboard.filters import Filter
from dashboard.model.scope import Scope

if TYPE_CHECKING:
    from dashboard.reports.search import Hit


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("words", nargs=-1, required=True)
@click.option("--output", "in_output", is_flag=True, help="Also scan tool output in the files, newest first.")
@click.option("--sort", type=click.Choice(["time", "relevance"]), default="time", help="The order of the hits.")
@redact_option
@filter_options
def search(words: tuple[str, ...], in_output: bool, sort: str, redact: bool, **options: Any) -> None:
    """Find WORDS in prompts, replies, commands, titles, the names of changed files and failed hooks' output.

    A session's id, a commit's hash, or a pull request's number or URL finds the session that made it.

    WORDS may include the filters of the screens, such as project:NAME, since:7d and has:errors.
    """
    filters = Filters(**options)

    async def report(backend: Backend) -> None:
        typed = Filter(as_text(" ".join(words)), backend.clock())
        if typed.note:
            click.echo(text.one_line(typed.note), err=True)
        if not typed.words and "".join(words).strip():
            raise UserError("There are only filters here, and no words to find. To find one as text, put it in quotes.")
        scope, printer = await backend.narrowed(await filters.scope(backend), typed), Printer(backend.settings)
        masking = Masking.if_asked(redact)
        found = _hits(backend, typed.words, scope, filters, in_output=in_output, by_relevance=sort == "relevance")
        hits = []
        async for hit in _masked(backend, found, typed.words, masking) if redact else found:
            hits.append(hit)
            if not filters.as_json:
                _print_hit(hit, printer, masking)
        if filters.as_json:
            print_json([masking.fields(public_json.hit(hit)) for hit in hits])
        elif not hits:
            printer.line("No match." if in_output else "No match. --output also scans what tools printed.")
        masking.report()

    with_backend(report)


async def _hits(
    backend: Backend, words: str, scope: Scope, filters: Filters, *, in_output: bool, by_relevance: bool
) -> AsyncIterator[Hit]:
    """The limit on rows applies to the hits in the index, and again to those in tool output."""
    for hit in filters.latest(await backend.search(scope, words, by_relevance=by_relevance)):
        yield hit
    if not in_output:
        return
    found: list[Hit] = []
    for file_id in await backend.transcript_files(scope):
        already_given = len(found)
        found += await backend.search_output(file_id, words, scope)
        shown = filters.latest(found)
        for hit in shown[already_given:]:
            yield hit
        if len(shown) < len(found):
            return


async def _masked(backend: Backend, found: AsyncIterator[Hit], words: str, masking: Masking) -> AsyncIterator[Hit]:
    """A snippet is cut from the masked text, because the cut and the marks could disguise a secret."""
    from dashboard.reports.search import snippet_of

    async def whole_text(hit: Hit) -> str:
        return (await backend.bodies([hit.item]))[hit.item.id].output if hit.in_output else hit.item.text

    hits = [hit async for hit in found]
    for hit in hits:
        masking.learn([await whole_text(hit), hit.session.title])
    for hit in hits:
        whole = await whole_text(hit)
        masked = masking.text(whole)
        # The middle of a very long output is not loaded, and a snippet from there has not been searched for secrets.
        is_clean = masked == whole and not hit.in_output
        yield hit if is_clean else structs.replace(hit, marked=snippet_of(masked, search_terms.terms(words)))


def _print_hit(hit: Hit, printer: Printer, masking: Masking) -> None:
    when = units.local(hit.item.at, "%Y-%m-%d %H:%M")
    place = text.safe(f"{when}  {hit.session.short_id}  {masking.text(hit.session.place)}  {hit.kind:<7}")
    pieces = search_terms.pieces(text.one_line(hit.readable))
    snippet = "".join(printer.style(words, "yellow", bold=True) if is_hit else words for words, is_hit in pieces)
    printer.raw(f"{printer.style(place, dim=True)}  {snippet}")
