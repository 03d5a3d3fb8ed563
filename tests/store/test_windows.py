"""With a URL, ebbtide needs nothing that only Unix has. Windows is only simulated here."""

import subprocess
import sys

# Libraries choose their own code for each system, so they are loaded first.
AS_IF_ON_WINDOWS = """
import asyncio, importlib, os, pkgutil, select, signal, socket, sys, uuid
import click, dateutil.parser, filelock, numpy, platformdirs, redis, tqdm

for module, names in {
    os: "fork register_at_fork getuid geteuid mkfifo setsid killpg nice uname fchmod chown "
    "getpgid sched_getaffinity O_NONBLOCK O_NOFOLLOW O_CLOEXEC O_DIRECTORY WNOHANG",
    select: "poll epoll POLLIN",
    signal: "SIGKILL SIGHUP SIGPIPE SIGALRM SIGSTOP SIGUSR1 alarm setitimer",
    socket: "AF_UNIX MSG_DONTWAIT",
}.items():
    for name in names.split():
        vars(module).pop(name, None)
sys.modules.update(dict.fromkeys("fcntl grp pty pwd resource termios tty".split()))

import ebbtide
from ebbtide import cli

# What is left out needs an extra, whose own imports are not ours to judge.
left_out = ("__main__", "_server.download", "embedders.", "integrations.", "lab.")
for found in pkgutil.walk_packages(ebbtide.__path__, "ebbtide."):
    if not any(part in found.name for part in left_out):
        importlib.import_module(found.name)

sys.platform = "win32"
# Click would now look for the Windows console.
click.echo = lambda message="", err=False, **_: print(message, file=sys.stderr if err else None)
cli.main()
"""


def on_windows(*arguments):
    words = [sys.executable, "-c", AS_IF_ON_WINDOWS, *arguments]
    return subprocess.run(words, capture_output=True, text=True)


def test_the_demo_runs_with_a_url(server_url):
    done = on_windows("demo", "--url", server_url)
    assert (done.returncode, done.stderr) == (0, "")
    assert "Deploys go out on Thursday now." in done.stdout


def test_without_one_the_error_asks_for_it():
    done = on_windows("demo")
    assert done.returncode == 1
    assert done.stderr.startswith("ebbtide: a URL is required on Windows")


def test_a_unix_url_is_refused_by_name(tmp_path):
    assert "no unix sockets" in on_windows("demo", "--url", f"unix://{tmp_path}/socket").stderr
