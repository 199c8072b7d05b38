"""The entry point: runs a command, and turns what goes wrong into a line and an exit status."""

import sys
from collections.abc import Sequence

import fewlabel
from fewlabel.cli.arguments import build_parser
from fewlabel.errors import FewLabelError

FAILED, MISTAKE, INTERRUPTED = 1, 2, 130


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        _run(arguments)
    except FewLabelError as error:
        return _fail(str(error), MISTAKE)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        return _fail(f"{place}{error.strerror or error}. Fix that and run again.", FAILED)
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
    from fewlabel.cli.terminal import printable

    sys.stderr.write(f"fewlabel: {printable(message)}\n")
    return status
