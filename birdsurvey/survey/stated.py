"""What the user says of images that do not say it themselves: `--date` and `--gsd`."""

from dataclasses import replace
from datetime import date, datetime, time, timedelta

from birdsurvey.imagery import Image, Layout
from birdsurvey.settings import Counting

_ONE_VISIT = timedelta(days=2)


def with_stated(layout: Layout, settings: Counting) -> Layout:
    """This comes after the images are grouped, so it changes no group."""
    images, notes = layout.images, []
    if gsd_m := settings.gsd_m:
        images = [with_gsd(image, gsd_m) for image in images]
        if all(image.place for image in images):
            notes.append("--gsd was not used. Every image has a place, which gives it a scale.")
        elif any(image.oblique and not image.place for image in images):
            notes.append(
                "--gsd gives every pixel one size, so the area of an oblique view is only rough."
            )
    if settings.date:
        day = date.fromisoformat(settings.date)
        times = [image.taken_at for image in images if image.taken_at]
        if times and max(times) - min(times) > _ONE_VISIT:
            notes.append("The images are of several days, so --date dates only those with none.")
            images = [at if at.taken_at else _dated(at, day) for at in images]
        else:
            images = [_dated(image, day) for image in images]
    return replace(layout, images=images, notes=layout.notes + notes)


def with_gsd(image: Image, gsd_m: float | None) -> Image:
    """An image that has a place keeps the scale which that gives it."""
    return image if image.place or not gsd_m else replace(image, stated_gsd_m=gsd_m)


def _dated(image: Image, day: date) -> Image:
    clock = image.taken_at.time() if image.taken_at else time()
    return replace(image, taken_at=datetime.combine(day, clock), time_source="given")
