import time

from birdsurvey.detection.clock import StageClock


def test_stages_that_overlap_share_the_time(monkeypatch):
    clock = StageClock()
    with monkeypatch.context() as patch:
        patch.setattr(time, "perf_counter", iter([10, 11, 15, 17, 30, 31]).__next__)
        with clock.timing("dam"), clock.timing("scout"):
            pass
        with clock.timing("scout"):
            pass

    assert clock.seconds == {"dam": 1 + 2 + 2, "scout": 2 + 1}
