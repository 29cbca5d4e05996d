"""Nothing that a child starts outlives it, or us."""

import socket
import subprocess
import sys

import pytest

from torchmend.system.processes import process_tree, run_bounded

# It holds a connection for as long as it lives, which shows its end on every system.
GRANDCHILD = "import socket, time; s = socket.create_connection(('127.0.0.1', {})); time.sleep(25)"
CHILD = "import subprocess, sys; subprocess.call([sys.executable, '-c', sys.argv[1]])"
# As ninja does: each job has a process group of its own, and is told when ninja is.
CHILD_WITH_GROUPS = """
import signal, subprocess, sys
job = subprocess.Popen([sys.executable, '-c', sys.argv[1]], start_new_session=True)
signal.signal(signal.SIGTERM, lambda *_: job.kill())
job.wait()
"""
US = "import sys; from torchmend.system.processes import run_bounded; run_bounded(sys.argv[1:], 60)"


@pytest.fixture
def server():
    with socket.create_server(("127.0.0.1", 0)) as listening:
        listening.settimeout(30)
        yield listening


def family(server, child=CHILD):
    return [sys.executable, "-c", child, GRANDCHILD.format(server.getsockname()[1])]


def has_ended(connection):
    with connection:
        connection.settimeout(10)
        try:
            return connection.recv(1) == b""
        except OSError as error:
            return isinstance(error, ConnectionError)


@pytest.mark.parametrize("child", [CHILD, CHILD_WITH_GROUPS], ids=["plain", "like-ninja"])
def test_leaving_the_block_ends_the_childs_children(server, child):
    with process_tree(family(server, child)):
        connection, _ = server.accept()
    assert has_ended(connection)


def test_a_timeout_ends_them(server):
    assert run_bounded(family(server), 2).timed_out
    assert has_ended(server.accept()[0])


@pytest.mark.parametrize("end", ["terminate", "kill"])
def test_they_end_when_we_are_killed(server, end):
    with subprocess.Popen([sys.executable, "-c", US, *family(server)]) as us:
        connection, _ = server.accept()
        getattr(us, end)()
    assert has_ended(connection)
