"""Which sites of different results and tables are one colony: by name, or else by place."""

import collections
import difflib
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import shapely

from birdsurvey.imagery.grouping.occasions import grouped
from birdsurvey.imagery.io.files import some
from birdsurvey.trends.visits import Site, Visit

Key = Callable[[str], str]
"""From a name to that which all its spellings share."""
_SAME_OUTLINE, _MOSTLY_INSIDE = 0.8, 0.5
_FAR_DEGREES = 0.02
_MOST_NAMED = 30


@dataclass(eq=False)
class Colony:
    name: str
    sites: list[Site] = field(default_factory=list)

    @property
    def outline(self) -> Any:
        """The last that was drawn."""
        return next((at.outline for at in self.sites[::-1] if at.outline is not None), None)

    @property
    def sources(self) -> set[str]:
        return {site.source for site in self.sites}


def plain(name: str) -> str:
    """A name without the case, the accents and the punctuation that people vary."""
    letters = unicodedata.normalize("NFKD", name.casefold().replace("\u2019", "'"))
    bare = re.sub(r"[\u0300-\u036f']|\.(?!\d)", "", letters)
    return " ".join(re.sub(r"[_–-]", " ", bare).split()) or name


def match(visits: Sequence[Visit]) -> tuple[list[Colony], list[str]]:
    """The colonies, and notes on those that could not be matched."""
    in_order, key = sorted(visits, key=lambda visit: visit.when.day), _key_for(visits)
    results, tables = (
        list(dict.fromkeys(at.site for at in in_order if at.imagery == is_imagery))
        for is_imagery in (True, False)
    )
    named: dict[str, Colony] = {}
    for site in (site for site in results if site.named):
        _add(named, site, key)
    colonies, notes = list(named.values()), []
    for (source, _), sites in grouped(results, lambda at: (at.source, at.drawn)).items():
        placed = [site for site in sites if not site.named and site.outline is not None]
        taken = {colony for colony in colonies if sites[0].drawn and source in colony.sources}
        free = [at for at in colonies if at not in taken and at.sites[0].drawn == sites[0].drawn]
        homes = _by_place(placed, [at for at in free if at.outline is not None])
        for site in placed:
            if site not in homes and not site.drawn:  # A result may hold several visits.
                mine = [at for at in colonies if at.sites[0].source == source]
                homes |= _by_place([site], [at for at in mine if not at.sites[0].drawn])
            if site not in homes:
                colonies.append(homes.setdefault(site, Colony(site.name)))
            homes[site].sites.append(site)
    _tell_apart(colonies, key)

    by_name = {key(colony.name): colony for colony in colonies}
    for site in (site for site in results if not site.named and site.outline is None):
        _add(by_name, site, key)
    by_number = _by_number(list(by_name.values()))
    alone = len(by_name) == len({key(site.name) for site in tables}) == 1
    for site in tables:
        only = next(iter(by_name.values()), None)
        if alone and only and not only.sites[0].drawn and key(site.name) not in by_name:
            notes.append(f"The imagery has no polygons, and is taken to show {site.name}.")
            only.name, by_name = site.name, {key(site.name): only}
        if key(site.name) not in by_name and site.name in by_number:
            by_number[site.name].sites.append(site)
        else:
            _add(by_name, site, key)
    colonies = list(by_name.values())
    return colonies, notes + _unmatched(colonies) + _far_apart(colonies)


def _add(colonies: dict[str, Colony], site: Site, key: Key) -> None:
    colonies.setdefault(key(site.name), Colony(site.name)).sites.append(site)


def _key_for(visits: Sequence[Visit]) -> Key:
    """Names that differ little are two colonies, if one input counts both on one day."""
    plains = {name: plain(name) for name in {visit.site.name for visit in visits}}
    days = grouped(visits, lambda at: (at.site.source, at.when, plains[at.site.name]))
    both = {
        name for (*_, name), own in days.items() if len({_exact(at.site.name) for at in own}) > 1
    }
    return lambda name: _exact(name) if plain(name) in both else plain(name)


def _exact(name: str) -> str:
    return unicodedata.normalize("NFC", name.casefold())


def _by_place(sites: Sequence[Site], colonies: Sequence[Colony]) -> dict[Site, Colony]:
    """A colony that split in two, or two that merged, match nothing."""
    if not (sites and colonies):
        return {}
    new, old = (shapely.make_valid([at.outline for at in each]) for each in (sites, colonies))
    first, second = shapely.STRtree(old).query(new, "intersects")
    shared = shapely.area(shapely.intersection(new[first], old[second]))
    sizes = shapely.area([new[first], old[second]])
    pairs = list(zip(first.tolist(), second.tolist(), strict=True))
    found: dict[int, int] = {}
    for close in (shared > _SAME_OUTLINE * sizes.max(0), shared > _MOSTLY_INSIDE * sizes.min(0)):
        taken = set(found.values())
        left = [(a, b) for (a, b), is_close in zip(pairs, close, strict=True) if is_close]
        left = [(a, b) for a, b in left if a not in found and b not in taken]
        ours, theirs = (collections.Counter(pair[side] for pair in left) for side in (0, 1))
        found |= {a: b for a, b in left if ours[a] == 1 and (theirs[b] == 1 or not sites[a].drawn)}
    return {sites[a]: colonies[b] for a, b in found.items()}


def _tell_apart(colonies: Sequence[Colony], key: Key) -> None:
    """Names that birdsurvey made up may be alike for different places."""
    used: set[str] = set()
    for colony in colonies:
        name, nth = colony.name, 1
        while key(colony.name) in used:
            nth += 1
            colony.name = f"{name} ({nth})"
        used.add(key(colony.name))


def _by_number(colonies: Sequence[Colony]) -> dict[str, Colony]:
    """A polygon that is called "id 3" after its column is colony 3 of a table."""
    numbered = [at for at in colonies if re.fullmatch(r"(?!area )\S+ \d+", at.name)]
    alike = grouped(numbered, lambda colony: colony.name.split()[1])
    return {number: own[0] for number, own in alike.items() if len(own) == 1}


def _unmatched(colonies: Sequence[Colony]) -> list[str]:
    if len({source for colony in colonies for source in colony.sources}) < 2:
        return []
    lone = [colony for colony in colonies if len(colony.sources) == 1]
    notes = [
        f"{source}: could not match {some([at.name for at in own], _MOST_NAMED)} with a colony "
        "of any other input."
        for source, own in grouped(lone, lambda colony: colony.sites[0].source).items()
    ]
    for colony in lone[:_MOST_NAMED]:
        # Names that differ in a number or a letter of their own are other colonies.
        alike = {
            plain(at.name): at.name
            for at in colonies
            if at.sources != colony.sources and _marks(at.name) == _marks(colony.name)
        }
        for close in difflib.get_close_matches(plain(colony.name), alike, 1, 0.85):
            notes.append(f"Is {colony.name} another spelling of {alike[close]}?")
    others = [colony for colony in colonies if colony.outline is not None]
    for colony in [at for at in lone if at.outline is not None][:_MOST_NAMED]:
        elsewhere = [at for at in others if not at.sources & colony.sources]
        for other in _by_place(colony.sites[:1], elsewhere).values():
            if colony.sites[0].named and (other not in lone or other.name < colony.name):
                notes.append(
                    f"{colony.name} lies where {other.name} does. If they are one colony, "
                    "give them one name."
                )
    return notes


def _marks(name: str) -> list[str]:
    return re.findall(r"\d+|\b\w\b", plain(name))


def _far_apart(colonies: Sequence[Colony]) -> list[str]:
    far = []
    for colony in colonies:
        outlines = [site.outline for site in colony.sites if site.outline is not None]
        if outlines and shapely.distance(outlines[0], outlines).max() > _FAR_DEGREES:
            far.append(colony.name)
    return [
        f"{some(far, _MOST_NAMED)}: matched by name, but the polygons lie far apart in different "
        "results. Check that they are one colony."
    ] * bool(far)
