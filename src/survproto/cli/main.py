"""Choosing the command, and turning mistakes into one message."""

import os
import signal
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from survproto.config import CONFIG_PATH, digest, explain, resolve, settings
from survproto.errors import UserError

COMMANDS = ("train", "predict", "inspect", "report", "compare", "dashboard")
PATH_KEYS = ("saved_model", "run", "runs", "dataset.path", "hydra.run.dir")
MISTAKES = (UserError, OSError, MemoryError, HydraException, OmegaConfBaseException)


class JobsFailedError(Exception):
    """A job of a sweep failed, and has said why."""


def main() -> None:
    """Run the command that the first argument names, or ``train``."""
    command = sys.argv.pop(1) if sys.argv[1:2] and sys.argv[1] in COMMANDS else "train"
    if not {"-m", "--multirun"} & set(sys.argv):
        sys.argv[1:] = [_as_override(argument, command) for argument in sys.argv[1:]]
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then raises, instead of printing a traceback
    os.environ["SURVPROTO_SWEEP"] = digest(sorted(sys.argv[1:]))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        hydra.main(CONFIG_PATH, command, version_base="1.3")(_run_job)()
    except KeyboardInterrupt:
        print("Stopped. Run it again with the same folder to go on from here.", file=sys.stderr)
        sys.exit(130)
    except JobsFailedError:
        sys.exit("Error: some jobs failed, as reported above. The others are finished.")
    except MISTAKES as error:
        sys.exit(_message(error))


def _as_override(argument: str, command: str) -> str:
    """Quote a path, as Hydra's grammar has no place for brackets, commas or accents in it."""
    key, _, value = argument.partition("=")
    if (command, key) == ("predict", "model"):  # which Hydra would take for the config group
        key = "saved_model"
    if key not in PATH_KEYS:
        return argument
    if not value.startswith(("'", '"')):
        value = QuotedString(value, Quote.single).with_quotes()
    return f"{key}={value}"


def _run_job(config: DictConfig) -> None:
    job = HydraConfig.get()
    folder = Path(job.runtime.output_dir)
    try:
        values = resolve(config)
        # Imported only now, so that help and mistyped overrides answer at once.
        getattr(import_module("survproto.cli.commands"), job.job.config_name or "")(values, folder)
    except MISTAKES as error:
        if job.mode != RunMode.MULTIRUN:
            raise
        print(f"[{' '.join(job.overrides.task)}] {_message(error)}", file=sys.stderr)
        raise JobsFailedError(_message(error)) from None
    finally:
        if folder.is_dir() and folder != Path.cwd() and not any(folder.iterdir()):
            folder.rmdir()  # Hydra made it


def _message(error: BaseException) -> str:
    if isinstance(error, MemoryError):
        return "Error: out of memory. Try fewer `workers`."
    return f"Error: {error if isinstance(error, UserError | OSError) else explain(error)}"


def _settings_digest(*, _root_: DictConfig) -> str:
    values: Any = OmegaConf.to_container(_root_)
    return digest(settings(values))


# At import, so that a launcher's processes have it too.
OmegaConf.register_new_resolver("settings_digest", _settings_digest, replace=True)
