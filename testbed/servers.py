"""Running one of the desk's servers, on a thread or as its command."""

import subprocess
import sys
import threading
from contextlib import contextmanager


@contextmanager
def running(server, bound):
    thread = threading.Thread(target=server.run, args=([bound],))
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join()


@contextmanager
def server_command(*arguments, stderr=subprocess.DEVNULL):
    """The process and the address that it prints. It is killed at the end, with no chance to tidy up."""
    words = [sys.executable, "-m", "rowscout", *map(str, arguments)]
    with subprocess.Popen(
        words, stdout=subprocess.PIPE, stderr=stderr, text=True, start_new_session=True
    ) as process:
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.kill()
