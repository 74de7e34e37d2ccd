import os
import time
from unittest import mock

from swarm.state import pulse
from swarm.state.pulse import Pulse


def test_the_newest_activity_is_shown_and_the_older_keeps_its_time(tmp_path):
    heart, onlooker = Pulse(tmp_path, "worker-1"), Pulse(tmp_path, "worker-1")
    with heart.doing(pulse.TOOL, "complete_task"):
        outer, _ = onlooker.read()
        with heart.doing(pulse.CHECK):
            assert onlooker.read()[0].kind == "check"
        assert onlooker.read()[0] == outer
    assert onlooker.read()[0].kind == "idle"


def test_a_member_is_silent_when_its_beat_stops_or_a_model_call_drags_on(tmp_path):
    heart, later = Pulse(tmp_path, "worker-1"), time.time() + 2 * pulse.SILENT_MODEL_SECONDS
    for kind, beat, silent in ((pulse.TOOL, later, False), (pulse.TOOL, 0, True), (pulse.MODEL, later, True)):
        with heart.doing(kind), mock.patch.object(pulse, "time", mock.Mock(time=lambda: later)):
            os.utime(tmp_path / "pulses" / "worker-1.json", (beat, beat))
            assert heart.read()[1] == silent
