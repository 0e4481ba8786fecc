"""The birds at a low threshold, from which those at any higher one follow by their scores."""

import numpy as np
import pyarrow as pa

from birdsurvey import storage
from birdsurvey.decision.differences import SAME_PX
from birdsurvey.decision.edits import dots, edited, matched, xy_of
from birdsurvey.results.birds import DOT_COLUMNS, LEFT_OUT, dots_of, read_as_counted
from birdsurvey.results.survey import open_survey
from birdsurvey.survey.models import model_of
from birdsurvey.survey.pool import Pool
from birdsurvey.survey.said import Said
from birdsurvey.workbench.looking.birds import Birds

LOWEST = 0.05


class Trial:
    """Of a result whose tables are up to date. `present` are its birds, which lend their names."""

    def __init__(self, result: str, present: Birds) -> None:
        record = open_survey(result).record
        said, card = Said(result, record.model), model_of(result, record).card
        own = record.settings.get("threshold")
        self.threshold: float = card.decisions.least if own is None else own
        pool = Pool.of(result, record, said.grounds, card)
        path = storage.join(result, LEFT_OUT)
        left_out = dots_of(read_as_counted(path, DOT_COLUMNS)) if storage.stat(path) else {}
        tables = []
        for ground, found in zip(said.grounds, pool.birds(said.lessons(pool), LOWEST), strict=True):
            birds = dots(xy_of(found), found["size_px"], row=np.arange(len(found)))
            if ground.name in left_out:
                birds = birds[matched(xy_of(birds), xy_of(left_out[ground.name]), SAME_PX) < 0]
            birds = edited(birds, said.all_marks.edits.get(ground.id, ()), ground.seen)
            labels = pa.nulls(len(birds), pa.string())
            if len(present.classes) > 1:
                named = present.dots_in(ground.id, (0, 0, ground.width, ground.height))
                same = matched(xy_of(birds), xy_of(named), SAME_PX)
                labels = pa.array(np.append(named, dots((0, 0)))["label"][same], pa.string())
            columns = {name: birds[name] for name in ("x", "y", "size_px")}
            columns["score"] = np.append(found["score"], np.nan)[birds["row"]]  # none for PERSON
            image = pa.repeat(ground.name, len(birds))
            tables.append(pa.table({"image": image, **columns, "label": labels}))
        self.birds = Birds(pa.concat_tables(tables), said.grounds, filter(None, present.classes))
