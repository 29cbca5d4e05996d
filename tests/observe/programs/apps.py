"""A tiny application of our own that loads plug-ins as ComfyUI does, and really runs."""

import json
import subprocess
import sys
from textwrap import dedent

import torchmend
from tests.builders import write
from tests.observe.imports.worlds import environment

_MAIN = """
import importlib.util, json, os, sys
import folder_paths
import comfy.tools

def load(path):
    file = os.path.join(path, "__init__.py") if os.path.isdir(path) else path
    name = path.removesuffix(".py").replace(".", "_x_")
    try:
        spec = importlib.util.spec_from_file_location(name, file)
        sys.modules[name] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
    except Exception:
        return False
    return hasattr(module, "NODE_CLASS_MAPPINGS")

if __name__ == "__main__":
    folder = os.path.join(os.path.dirname(__file__), "custom_nodes")
    names = [name for name in os.listdir(folder) if not name.endswith(".disabled")]
    print(json.dumps({name: load(os.path.join(folder, name)) for name in names}))
"""
NODES = "\nNODE_CLASS_MAPPINGS = {}\n"


class App:
    def __init__(self, tmp_path):
        self.env = environment(tmp_path / "env")
        self.folder = tmp_path / "ComfyUI"
        files = {"main.py": _MAIN, "folder_paths.py": "", "comfy/tools.py": "def old(): ..."}
        self.write(self.folder, files)
        (self.folder / "custom_nodes").mkdir()

    def write(self, folder, files):
        for name, text in files.items():
            write(folder / name, dedent(text))

    def pack(self, name, init, **files):
        """`sub__file="..."` is sub/file.py; `requirements` is requirements.txt."""
        named = {
            "requirements.txt" if key == "requirements" else key.replace("__", "/") + ".py": text
            for key, text in files.items()
        }
        self.write(self.folder / "custom_nodes" / name, {"__init__.py": init, **named})

    def check(self):
        return torchmend.check(self.env.python, program=self.folder, gpu="none")

    def statuses(self):
        return {program.name: program.status for program in self.check().programs}

    def really_loads(self):
        """By name; None if the application itself fails."""
        paths = [str(self.folder), str(self.env.site_packages)]
        start = f"import runpy, sys; sys.path[:0] = {paths!r}; "
        start += f"runpy.run_path({str(self.folder / 'main.py')!r}, run_name='__main__')"
        done = subprocess.run([sys.executable, "-ISB", "-c", start], capture_output=True)
        return None if done.returncode else json.loads(done.stdout.splitlines()[-1])
