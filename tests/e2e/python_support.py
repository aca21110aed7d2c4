"""For the tests of the Python package. Import it first: it may start the tests again, in an
interpreter that has Debian's packages and can load a sanitized module."""
import importlib.util
import os
import subprocess
import sys

SYSTEM_PYTHON = "/usr/bin/python3"


def sanitizer_environment():
    if "address" not in os.environ.get("TRACEDB_SANITIZE", ""):
        return {}
    runtime = subprocess.check_output(["cc", "-print-file-name=libasan.so"], text=True).strip()
    return {"LD_PRELOAD": runtime, "ASAN_OPTIONS": "detect_leaks=0", "PYTHONMALLOC": "malloc"}


SANITIZER = sanitizer_environment()
python = sys.executable if importlib.util.find_spec("distributed") else SYSTEM_PYTHON
if python != sys.executable or not SANITIZER.items() <= os.environ.items():
    os.execve(python, [python, *sys.orig_argv[1:]], os.environ | SANITIZER)
for name in SANITIZER:
    del os.environ[name]

from support import BUILD  # noqa: E402

os.environ["PYTHONPATH"] = str(BUILD.resolve() / "python")
sys.path.insert(0, os.environ["PYTHONPATH"])


def start_python(source, *arguments, **options):
    return subprocess.Popen([sys.executable, "-B", "-c", source, *map(str, arguments)], text=True,
                            env=os.environ | SANITIZER, stdout=subprocess.PIPE, **options)


def records(frame):
    """A table's rows, with None for what is unknown."""
    columns = [frame[key].astype(object).where(frame[key].notna(), None) for key in frame.columns]
    return [dict(zip(frame.columns, values)) for values in zip(*columns)]
