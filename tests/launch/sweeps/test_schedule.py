from support.running import job

from distq.launch.sweeps import schedule
from distq.launch.sweeps.packing import Pack


class Silent(schedule.Task):
    done = results = stop = kill = None


def test_a_pause_of_the_whole_sweep_is_no_stall(tmp_path, monkeypatch):
    pack, times = Pack((job(tmp_path),), 1, 0, 0), iter([0, 1, 3, 3600, 3601])
    with monkeypatch.context() as patch:
        patch.setattr(schedule.time, "monotonic", lambda: next(times))
        task = Silent(pack)
        assert [task.silence() for _ in range(4)] == [1, 3, 8, 9]
