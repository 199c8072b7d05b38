"""The entry point: runs a command, and turns what goes wrong into a line and an exit status."""

import gc
import os
import re
import sys
from collections.abc import Sequence
from typing import NoReturn

import fewlabel
from fewlabel.cli.arguments import build_parser
from fewlabel.errors import FewLabelError, printable

FAILED, MISTAKE, INTERRUPTED = 1, 2, 130
_OUT_OF_MEMORY = re.compile(
    "out of memory|bad_alloc|(failed to|can.t|cannot) allocate", re.IGNORECASE
)


def start() -> NoReturn:
    """The command's own process, which is tuned as a caller's must not be."""
    # NumPy and SciPy each bring a BLAS, whose idle threads spin, and take the other's cores.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    # Imports and tables make many objects and few cycles, and a last search for those is wasted.
    gc.set_threshold(100_000)
    status = main()
    gc.freeze()
    sys.exit(status)


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        _run(arguments)
    except FewLabelError as error:
        return _fail(str(error), MISTAKE)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        return _fail(f"{place}{error.strerror or error}. Fix that and run again.", FAILED)
    except (MemoryError, RuntimeError) as error:
        # torch and OpenVINO have no type for it that can be named without importing them.
        if isinstance(error, RuntimeError) and not _OUT_OF_MEMORY.search(str(error)):
            raise
        cure = "Close other programs, or use --device cpu or fewer images, and run again."
        return _fail(f"Out of memory. {cure}", FAILED)
    except KeyboardInterrupt:
        return _fail("Stopped. The same command goes on from here.", INTERRUPTED)
    return 0


def _run(arguments: Sequence[str] | None) -> None:
    parser = build_parser()
    options = vars(parser.parse_args(arguments))
    command = options.pop("command")
    if options.pop("version"):
        sys.stdout.write(f"fewlabel {fewlabel.__version__}\n")
    elif command is None:
        parser.print_help()
    else:
        from fewlabel.cli import commands
        from fewlabel.cli.terminal import Terminal

        with Terminal() as terminal:
            getattr(commands, command)(terminal, **options)


def _fail(message: str, status: int) -> int:
    sys.stderr.write(f"fewlabel: {printable(message)}\n")
    return status
