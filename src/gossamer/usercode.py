"""Users' Python, in a form that can travel to another process or machine.

It goes through a pipe or through Ray, and never through the table or the archive.
"""

import ast
import importlib.util
import sys
import tempfile
import traceback
from hashlib import sha256
from pathlib import Path
from typing import Any

import msgspec

from gossamer.errors import UsageError, describe
from gossamer.scratch import scratch_folder


class Code(msgspec.Struct, frozen=True):
    """A user's code in a form that can be sent to another process and loaded there.

    It is a file with the modules beside it that it imports, an installed module, or a pickled
    object.
    """

    name: str = ""  # of the object in its module; empty for the module itself
    module: str = ""
    path: str = ""
    files: dict[str, bytes] = {}  # relative to the folder of `path`
    pickled: bytes = b""

    @classmethod
    def of_file(cls, typed: str, name: str = "") -> "Code":
        path = Path(typed).expanduser().resolve()
        files: dict[str, bytes] = {}
        try:
            _gather(path, path.parent, files)
        except OSError as error:
            raise UsageError(describe(error)) from None
        except (SyntaxError, ValueError) as error:
            raise UsageError(f"{typed} is not valid Python: {error}") from None
        return cls(name=name, path=str(path), files=files)

    @classmethod
    def of_object(cls, value: Any) -> "Code":
        import cloudpickle

        try:
            return cls(pickled=cloudpickle.dumps((sys.path, cloudpickle.dumps(value))))
        except Exception as error:
            raise UsageError(f"{value!r} cannot be sent to another process: {error}") from None

    @property
    def version(self) -> str:
        return sha256(msgspec.msgpack.encode((self.name, self.files, self.pickled))).hexdigest()[
            :16
        ]

    def load(self) -> Any:
        if self.pickled:
            import cloudpickle

            paths, pickled = cloudpickle.loads(self.pickled)
            sys.path += [path for path in paths if path not in sys.path]
            return cloudpickle.loads(pickled)
        try:
            module = importlib.import_module(self.module) if self.module else self._run_file()
        except (Exception, SystemExit) as error:
            raise UsageError(
                f"{self.path or self.module} cannot be loaded:\n{trace_of(error)}"
            ) from None
        if self.name and not hasattr(module, self.name):
            raise UsageError(f'{self.path or self.module} defines no "{self.name}"')
        return getattr(module, self.name) if self.name else module

    def _run_file(self) -> Any:
        path = Path(self.path)
        copies = {path.parent / name: source for name, source in self.files.items()}
        if not all(
            file.is_file() and file.read_bytes() == source for file, source in copies.items()
        ):
            path = scratch_folder(Path(tempfile.gettempdir()), f"code{self.version}") / path.name
            for name, source in self.files.items():
                (path.parent / name).parent.mkdir(parents=True, exist_ok=True)
                (path.parent / name).write_bytes(source)
        # Append, so that a user's file called `json.py` cannot shadow a module that we need.
        sys.path.append(str(path.parent))
        spec = importlib.machinery.ModuleSpec(f"gossamer_user_{self.version}", None)
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        module.__file__ = str(path)
        exec(compile(self.files[path.name], path, "exec"), vars(module))
        return module


def _gather(path: Path, folder: Path, files: dict[str, bytes]) -> None:
    source = files[str(path.relative_to(folder))] = path.read_bytes()
    for node in ast.walk(ast.parse(source, path.name)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            names = (
                [alias.name for alias in node.names]
                if isinstance(node, ast.Import)
                else [node.module]
            )
            for top in {name.partition(".")[0] for name in names if name}:
                for file in sorted((folder / f"{top}.py", *(folder / top).glob("**/*.py"))):
                    if file.is_file() and str(file.relative_to(folder)) not in files:
                        _gather(file, folder, files)


def trace_of(error: BaseException) -> str:
    """The traceback, less our own frames."""
    report = traceback.TracebackException.from_exception(error)
    own = str(Path(__file__).parent)
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(own)]
    return "".join(report.format()).rstrip()


def one_line(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"[:500]
