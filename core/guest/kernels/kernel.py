"""The Python kernel. core/process/kernel.c describes what it reads and writes."""

from __future__ import annotations

import ast
import builtins
import contextlib
import importlib
import io
import json
import linecache
import os
import signal
import sys
import traceback
import types
from typing import Any

TABLE_ROWS = 1000
JSON_DEPTH = 90  # the host reads 100 levels, and the reply takes a few
FORMS = {
    "json": "application/json",
    "png": "image/png",
    "jpeg": "image/jpeg",
    "svg": "image/svg+xml",
    "html": "text/html",
    "markdown": "text/markdown",
    "latex": "text/latex",
}


def is_instance(value: object, module: str, name: str) -> bool:
    """Without importing a library that the cell has not."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def table_of(frame: Any) -> dict[str, Any]:
    shown = frame.head(TABLE_ROWS)
    if not is_instance(shown.index, "pandas", "RangeIndex"):
        shown = shown.reset_index(allow_duplicates=True)
    rows = json.loads(shown.to_json(orient="values", date_format="iso", default_handler=str))
    return {"columns": list(map(str, shown.columns)), "rows": rows, "total_rows": len(frame)}


def is_shallow(value: Any, depth: int = JSON_DEPTH) -> bool:
    if not isinstance(value, (dict, list)):
        return True
    items = value.values() if isinstance(value, dict) else value
    return depth > 0 and all(is_shallow(item, depth - 1) for item in items)


def plain_json(value: object) -> Any:
    """None for what JSON cannot hold."""
    try:
        plain = json.loads(json.dumps(value, allow_nan=False))
    except (TypeError, ValueError, RecursionError):
        return None
    return plain if is_shallow(plain) else None


def ask(value: object, method: str) -> Any:
    """What a _repr_*_ method gives, less any metadata."""
    found = getattr(value, method)() if hasattr(type(value), method) else None
    return found[0] if isinstance(found, tuple) else found


def forms_of(value: Any) -> dict[str, Any]:
    bundle = ask(value, "_repr_mimebundle_") or {}
    forms = {name: bundle.get(kind) or ask(value, f"_repr_{name}_") for name, kind in FORMS.items()}
    if isinstance(value, (dict, list)) and forms["json"] is None:
        forms["json"] = value
    forms["json"] = plain_json(forms["json"])
    if is_instance(value, "pandas", "DataFrame"):
        forms["table"] = table_of(value)
    if is_instance(value, "matplotlib.figure", "Figure"):
        image = io.BytesIO()
        value.savefig(image, format="png", bbox_inches="tight")
        forms["png"] = image.getvalue()
        if "matplotlib.pyplot" in sys.modules:
            sys.modules["matplotlib.pyplot"].close(value)
    return {name: form for name, form in forms.items() if form is not None}


def error_of(error: BaseException) -> dict[str, str]:
    report = traceback.TracebackException.from_exception(error)
    own_files = (error_of.__code__.co_filename, ast.__file__)
    report.stack[:] = [frame for frame in report.stack if frame.filename not in own_files]
    text = "".join(report.format())
    return {"name": type(error).__name__, "message": str(report), "traceback": text}


class Kernel:
    def __init__(self) -> None:
        self.main = types.ModuleType("__main__")
        self.count = 0
        self.interruptible = False
        self.reply: dict[str, Any] = {"results": []}
        self.images = bytearray()

    def add_result(self, text: str, forms: dict[str, Any]) -> None:
        for name in forms.keys() & {"png", "jpeg"}:
            image = forms[name]
            if isinstance(image, str):
                image = importlib.import_module("base64").b64decode(image)
            forms[name] = [len(self.images), len(image)]
            self.images += image
        for name in forms.keys() & {"svg", "html", "markdown", "latex"}:
            forms[name] = str(forms[name])
        self.reply["results"].append({"text": text, **forms})

    def display(self, *values: object) -> None:
        for value in values:
            self.add_result(repr(value), forms_of(value))

    def show_figures(self, *_: object, **__: object) -> None:
        pyplot = sys.modules.get("matplotlib.pyplot")
        if pyplot:
            self.display(*map(pyplot.figure, pyplot.get_fignums()))

    def find_spec(self, name: str, *_: object) -> None:
        """Gives pyplot, as it is imported, a back end whose show() displays the figures."""
        if name == "matplotlib.pyplot":
            canvas = importlib.import_module("matplotlib.backends.backend_agg").FigureCanvasAgg
            backend = sys.modules["moorage_figures"] = types.ModuleType("moorage_figures")
            vars(backend).update(FigureCanvas=canvas, show=self.show_figures)
            sys.modules["matplotlib"].rcParams["backend"] = "module://moorage_figures"

    def interrupt(self, number: int, _: object) -> None:
        if self.interruptible:
            self.reply["timed_out"] = number == signal.SIGALRM
            raise KeyboardInterrupt

    def evaluate(self, code: str) -> None:
        self.count += 1
        name = f"<cell {self.count}>"
        linecache.cache[name] = (len(code), None, code.splitlines(keepends=True), name)
        tree = ast.parse(code, name)
        last = tree.body[-1] if tree.body else None
        if isinstance(last, ast.Expr):
            tree.body.pop()
        exec(compile(tree, name, "exec", dont_inherit=True), vars(self.main))
        if isinstance(last, ast.Expr):
            expression = compile(ast.Expression(last.value), name, "eval", dont_inherit=True)
            value = eval(expression, vars(self.main))
            if value is not None:
                self.reply["value"] = repr(value)
                if forms := forms_of(value):
                    self.add_result(self.reply["value"], forms)
        self.show_figures()

    def run(self, code: str, timeout: float) -> bytes:
        self.reply, self.images = {"results": []}, bytearray()
        signal.signal(signal.SIGINT, self.interrupt)
        signal.signal(signal.SIGALRM, self.interrupt)
        try:
            try:
                self.interruptible = True
                signal.setitimer(signal.ITIMER_REAL, timeout)
                self.evaluate(code)
            finally:
                self.interruptible = False
                signal.setitimer(signal.ITIMER_REAL, 0)
        except BaseException as error:
            self.reply["error"] = error_of(error)
        for stream in sys.stdout, sys.stderr:
            with contextlib.suppress(AttributeError, ValueError):  # the cell closed or replaced it
                stream.flush()
        return json.dumps(self.reply).encode() + b"\n" + self.images


def serve() -> None:
    # Copies, so that neither a cell nor its children can take a request or hide a mark.
    requests, out, err = (open(os.dup(fd), mode) for fd, mode in enumerate(["rb", "wb", "wb"]))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    kernel = Kernel()
    sys.modules["__main__"] = kernel.main
    sys.meta_path.insert(0, kernel)
    sys.path.insert(0, "")
    vars(builtins)["display"] = kernel.display

    def send(errors: bytes, output: bytes) -> None:
        for stream, data in (err, errors), (out, output):
            stream.write(data)
            stream.flush()

    for request in map(json.loads, requests):
        try:
            with open(request["file"], encoding="utf-8-sig", errors="replace") as file:
                code = file.read()
            os.unlink(request["file"])
        except FileNotFoundError:
            continue
        mark = request["mark"].encode()
        send(mark, mark)
        reply = kernel.run(code, request["timeout"])
        send(mark, mark + reply + mark)


serve()
