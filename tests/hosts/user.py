"""What a person does at the command line, in a scratch home."""

import json
import os
import subprocess
import sys
from pathlib import Path

EBBTIDE = str(Path(sys.executable).with_name("ebbtide"))


class User:
    def __init__(self, home, project):
        self.home, self.project = home, project
        (home / "tmp").mkdir()
        # The whole environment: nothing else is inherited.
        self.env = {
            "HOME": str(home),
            "TMPDIR": str(home / "tmp"),
            "PATH": "/usr/bin:/bin",
            "EBBTIDE_SERVER_BINARY": os.environ["EBBTIDE_SERVER_BINARY"],
        }

    def ebbtide(self, *arguments, input=""):
        done = subprocess.run(
            [EBBTIDE, *arguments],
            cwd=self.project,
            env=self.env,
            input=input,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def install(self, program, *options):
        return self.ebbtide("install", program.NAME, "--no-import", *options)

    def entries(self, *options):
        return json.loads(self.ebbtide("list", "--json", "--history", *options))

    def stored(self, *options):
        """The texts in the project's bank, oldest first."""
        return [entry["text"] for entry in self.entries(*options)]

    def said(self, *options):
        """The texts that the bank takes for this person's own words."""
        return self.stored("--role", "user", *options)
