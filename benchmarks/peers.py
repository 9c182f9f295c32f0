"""Running the scripts that measure Label Studio and Potato, which are not part of this project."""

import ast
import os
import re
import signal
import subprocess
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from benchmarks.stage import Json

NAMES = {"label-studio": "Label Studio", "potato": "Potato"}


@dataclass(frozen=True)
class Peers:
    """`environments` holds a virtual environment for each peer, and one named `measure` to run the scripts with."""

    scripts: Path
    environments: Path
    seconds: float

    def measure(self, peer: str, pairs: int, *, big: bool, far: bool = False) -> Json:
        """What the script had reported when it ended or ran out of time. Browser and export count at the small size."""
        script = self.scripts / f"measure_{peer.replace('-', '_')}.py"
        # With -P, the modules beside far.py do not hide those of the same name that the script imports.
        runner = ["-P", Path(__file__).with_name("far.py")] if far else []
        command = [self.environments / "measure/bin/python", *runner, script, "--venv", self.environments / peer]
        command += ["--pairs", str(pairs), "--budget", "10", "--cycles", "30", "--browser-cycles", "1" if big else "10"]
        if big and peer == "potato":
            # Otherwise it hands the whole queue to the first person who signs up, which takes minutes.
            command += ["--extra-config", "max_annotations_per_user: 1000\n"]
        elif (big or far) and peer != "potato":
            command.append("--skip-full-export")
        with tempfile.TemporaryDirectory() as scratch, (Path(scratch) / "log").open("w+") as log:
            environment = os.environ | {"TMPDIR": scratch}
            process = subprocess.Popen(command, env=environment, stdout=log, stderr=log, start_new_session=True)
            try:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(self.seconds)
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                code = process.wait()
            log.seek(0)
            output = log.read()
        found = {name: ast.literal_eval(value) for name, value in re.findall(r"^(\w+) (\{.*\})$", output, re.MULTILINE)}
        found["version"] = "".join(re.findall(r"^version (\S+)$", output, re.MULTILINE))
        if code:
            found["error"] = f"Stopped after {self.seconds:.0f} s" if code == -signal.SIGKILL else output[-1000:]
        return found
