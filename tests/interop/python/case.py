"""A test with a workspace, a home and a model of its own."""

import json
import tempfile
from pathlib import Path

from obedient_model import Model


def call(name, **arguments):
    return f"Call: {name} {json.dumps(arguments)}"


class Scratch:
    def setUp(self):
        # Not in a temporary folder, where the sandbox would allow every write.
        folder = tempfile.TemporaryDirectory(dir=Path.cwd().parent)
        self.addCleanup(folder.cleanup)
        self.root, self.model = Path(folder.name).resolve(), Model()
        self.addCleanup(self.model.server_close)
        self.workspace = self.root / "workspace"
        self.workspace.mkdir()
        self.options = {
            "cwd": str(self.workspace),
            "dsh_home": str(self.root / "home"),
            "base_url": self.model.url,
        }
