import subprocess
import sys

from swarm.team import bell

LISTENER = """
from swarm.team.bell import Bell
bell = Bell()
while not bell.told_to_end:
    print("waiting", flush=True)
    bell.wait(1000)
"""


def test_a_ring_ends_a_wait_and_sigterm_is_only_noted():
    with subprocess.Popen([sys.executable, "-c", LISTENER], stdout=subprocess.PIPE) as member:
        assert member.stdout.readline()
        bell.ring(member.pid)
        assert member.stdout.readline()
        member.terminate()
        assert member.wait() == 0


def test_a_ring_harms_no_other_process():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as stranger:
        bell.ring(stranger.pid)
        assert stranger.communicate(b"alive")[0] == b"alive"
