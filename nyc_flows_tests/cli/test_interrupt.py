import subprocess
import sys

STUCK = """
import os, signal, threading
from nyc_flows.cli import interrupt

interrupt._GRACE_SECONDS = 0.1
signal.signal(signal.SIGINT, lambda *_: None)
with interrupt.interruptible():
    os.kill(os.getpid(), signal.SIGINT)
    threading.Event().wait()
"""


def test_ctrl_c_ends_work_that_does_not_heed_it():
    ended = subprocess.run([sys.executable, "-c", STUCK], capture_output=True, text=True, timeout=60)
    assert (ended.returncode, ended.stderr.strip()) == (1, "Aborted!")
