"""The `theseus-sql` command. Its modules import Ibis only once a command runs, so help is quick."""

from __future__ import annotations

import atexit
import gc
from typing import Any

import click

from theseus_sql.cli import demo, explain, fit, test
from theseus_sql.cli.writing import tell, tell_verbatim
from theseus_sql.errors import TheseusError

_INTERRUPTED = 130


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (click.exceptions.Exit, BrokenPipeError):
            raise  # Click ends these quietly
        except (Exception, KeyboardInterrupt) as error:
            ctx.exit(_INTERRUPTED if _is_interrupt(error) else self._report(ctx, error))

    def _report(self, ctx: click.Context, error: BaseException) -> int:
        """Tell what went wrong in one line, and give the exit status."""
        if isinstance(error, TheseusError):
            tell(f"Error: {error}", self.commands.get(ctx.invoked_subcommand or ""))
            return 1
        if isinstance(error, click.UsageError):
            path = (error.ctx or ctx).command_path
            message, status = f"{error.format_message().rstrip('.')}. See '{path} --help'.", 2
        elif isinstance(error, MemoryError):
            message, status = "Out of memory; try --memory-limit, or fewer subgroups.", 1
        else:
            fault = f"{type(error).__name__}: {error}"
            message, status = f"Unexpected {fault}; --verbose shows where, for a bug report.", 1
        tell_verbatim(f"Error: {' '.join(_without_passwords(message).split())}")
        return status


def _without_passwords(message: str) -> str:
    if "://" not in message:
        return message
    from theseus_sql.sources.failures import redact

    return " ".join(map(redact, message.split()))


def _is_interrupt(error: BaseException | None) -> bool:
    # DuckDB and extension modules that are being imported wrap Ctrl-C in errors of their own.
    return error is not None and (
        isinstance(error, KeyboardInterrupt) or _is_interrupt(error.__cause__ or error.__context__)
    )


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="theseus-sql", prog_name="theseus-sql")
def main() -> None:
    """Explain, test and model a change in a rate metric, in SQL, where the data lives."""
    # Importing Ibis and pandas makes many objects and no garbage; looking for some, again
    # and again and once more at exit, takes a good part of a short command.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)


for _command in (demo.demo, explain.explain, test.test, fit.fit):
    main.add_command(_command)
