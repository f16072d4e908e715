"""For tests inside tests/support/with-slurm."""

import contextlib
import os
import signal
from pathlib import Path

import pytest

from harness import call, need, wait_until
from slurm_jobs import queued


@pytest.fixture(autouse=True)
def empty_queue():
    assert "SLURM_CONF" in os.environ, "run these through 'make test-full'"
    need("sbatch")
    yield
    if jobs := queued():
        call("scancel", *jobs, status=None)
    wait_until(lambda: not queued(), 180)


@contextlib.contextmanager
def stopped_controller():
    """Gives the variables under which a client gives up after a second."""
    configuration = Path(os.environ["SLURM_CONF"])
    impatient = configuration.with_name("impatient.conf")
    impatient.write_text(configuration.read_text().replace("MessageTimeout=60", "MessageTimeout=1"))
    pid = int(configuration.with_name("slurmctld.pid").read_text())
    os.kill(pid, signal.SIGSTOP)
    try:
        yield {"SLURM_CONF": impatient}
    finally:
        os.kill(pid, signal.SIGCONT)
