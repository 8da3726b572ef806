"""A whole process's wall time and peak memory."""

import subprocess
import sys
from typing import NamedTuple

ASSAYLINE = [sys.executable, "-m", "assayline"]
# A child's peak memory starts from its parent's, so a bare interpreter stands between.
_LAUNCH = """
import os, signal, subprocess, sys, time
start = time.perf_counter()
child = subprocess.Popen(sys.argv[2:], stdout=subprocess.DEVNULL)
signal.signal(signal.SIGALRM, lambda *_: os.kill(child.pid, signal.SIGKILL))
signal.alarm(int(sys.argv[1]))
_, status, usage = os.wait4(child.pid, 0)
print(time.perf_counter() - start, usage.ru_maxrss, int(status == 0))
sys.exit(status not in (0, signal.SIGKILL))
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    finished: bool

    def __str__(self):
        if not self.finished:
            return f"stopped at {self.seconds:.0f} s"
        return f"{self.seconds:.{2 if self.seconds < 10 else 0}f} s, {self.megabytes:.0f} MB"


def cost(command, *, limit_s=3600, cwd=None):
    """The best of three runs, or the only one if it takes longer than two seconds."""
    costs = []
    while len(costs) < 3 and not (costs and costs[0].seconds > 2):
        launch = [sys.executable, "-S", "-c", _LAUNCH, str(limit_s), *map(str, command)]
        run = subprocess.run(launch, capture_output=True, text=True, cwd=cwd)
        if run.returncode:
            raise RuntimeError(run.stderr)
        seconds, kilobytes, finished = map(float, run.stdout.split())
        costs.append(Cost(seconds, kilobytes / 1024, bool(finished)))
    return min(costs)
