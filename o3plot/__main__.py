from .cli import run_process

raise SystemExit(run_process())
