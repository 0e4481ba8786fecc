"""Carrying out what a person does on the map. Each is stored before it shows in any total."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from birdsurvey.errors import UsageError
from birdsurvey.workbench.editing.gestures import Gesture, Gestures
from birdsurvey.workbench.editing.history import History, Marked, Reset, in_words
from birdsurvey.workbench.editing.polygons import shapes_for
from birdsurvey.workbench.looking.contents import Contents
from birdsurvey.workbench.looking.tally import Tally
from birdsurvey.workbench.open_result import OpenResult

Options = Mapping[str, Any]


async def revision(result: OpenResult) -> str:
    """Changes whenever dots may have, and outlives the server."""
    corrections = await result.marking(lambda history: len(history.corrections))
    record = await result.looking(lambda contents: contents.record)
    plots = record.marked.plots if record.marked else 0
    return f"{corrections}-{plots}-{record.model.sha256[:6]}-{record.settings.get('threshold')}"


async def mark(result: OpenResult, view: str, gesture: Gesture, seen: str) -> str:
    """`seen` is the revision that the page showed. Returns what was done, in words."""
    async with result.editing():
        if gesture.ring:
            await _check_seen(result, seen)
        rows = await result.looking(lambda at: Gestures(at.view(view), at.birds).rows(gesture))
        if not len(rows):
            return ""
        correction = await result.marking(History.store, rows)
        result.edited()
        changes = await result.looking(lambda contents: contents.birds.edit(correction.edits))
        await result.marking(History.add, Marked(in_words(correction), correction.number, changes))
        return in_words(correction)


async def reset(result: OpenResult, words: str, choose: Callable[[Contents], Options]) -> str:
    """Change the count's options to those that `choose` gives."""
    async with result.editing():
        await result.looking(_check_can_be_counted_again, result)
        after = await result.looking(choose)
        before = {name: result.pending.options.get(name) for name in after}
        await _set(result, after)
        await result.marking(History.add, Reset(words, before, after))
        return words


async def take_back(result: OpenResult, seen: str, again: bool) -> str:
    """Undo the last step or, with `again`, the last undoing."""
    async with result.editing():
        await _check_seen(result, seen)
        history = await result.marking(lambda history: history)
        source, target = (history.undone, history.done) if again else (history.done, history.undone)
        if not source:
            return ""
        if isinstance(step := source[-1], Reset):
            await _set(result, step.before)
            step = replace(step, before=step.after, after=step.before)
        else:
            correction = await result.marking(History.store_undoing, step.number)
            result.edited()
            changes = step.changes and [change.reversed() for change in step.changes]
            await result.looking(lambda contents: contents.birds.apply(changes or ()))
            step = Marked(step.words, correction.number, changes)
        source.pop()
        target.append(step)
    if isinstance(step, Marked) and step.changes is None:  # from before this server started
        await result.settle()
    return f"{'redone' if again else 'undone'}: {step.words}"


async def _set(result: OpenResult, changes: Options) -> None:
    pending = result.pending
    shapes = await result.looking(shapes_for, pending.options | dict(changes), pending.counted)
    await result.marking(lambda _: pending.change(changes))

    def follow(contents: Contents) -> None:
        contents.tally = Tally(contents.birds, shapes)

    await result.looking(follow)
    result.edited(marks=False)


def _check_can_be_counted_again(contents: Contents, result: OpenResult) -> None:
    from birdsurvey.survey.models import model_of

    for ground in contents.grounds[:1]:
        result.tiles.imagery.sources.image(ground)
    try:
        model_of(result.path, contents.record)
    except UsageError as error:
        raise UsageError(
            f"This needs the model that counted the result, {contents.record.model.name}, which is "
            "no longer here. Count the images again from Start, into the same folder, and choose "
            "to replace the count under More options. Your dots are kept."
        ) from error


async def _check_seen(result: OpenResult, seen: str) -> None:
    if seen != await revision(result):
        raise UsageError("The dots were changed in another tab. Look at them, and do it again.")
