"""Answers as plain text. Each function takes what `--json` would print."""

from swarm.cli.show.runs import cleaned, event, planned, summary
from swarm.cli.show.tasks import log_entry, task, task_list
from swarm.cli.show.team import request, requests, status

__all__ = ["cleaned", "event", "log_entry", "planned", "request", "requests", "status", "summary", "task", "task_list"]
