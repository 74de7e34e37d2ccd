import subprocess
import sys

PROGRAM = """
import sys, threading
used = []
sys.addaudithook(lambda event, _: event in ("socket.connect", "socket.getaddrinfo") and used.append(event))
from swarm.agent.client import Client, Prompt, Settings
assert not used and threading.active_count() == 1, "it would not be safe to fork"
loaded = set(sys.modules)
Client("m", Settings()).stream(Prompt("Be brief.", [], [{"role": "user", "content": "Hello"}]), print)
assert not (late := [name for name in set(sys.modules) - loaded if name.startswith(("anthropic", "http"))]), late
"""


def test_importing_the_client_readies_the_first_call_with_no_socket_and_no_thread(server):
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert done.returncode == 0 and len(server.calls) == 1, done.stderr
