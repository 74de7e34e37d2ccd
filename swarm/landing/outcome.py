"""What one run of a command on one tree showed."""

import re
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from swarm.files import read_plain
from swarm.workspace.shell import Ran

PASSED, SKIPPED, FAILED = "passed", "skipped", "failed"
MAX_REPORT_BYTES = 200 << 20
CUT_SHORT = re.compile(r"^!+ (Interrupted|stopping after|KeyboardInterrupt|_pytest\.outcomes\.Exit)", re.MULTILINE)
PYTEST_FOUND_NONE = 5


class Outcome(NamedTuple):
    code: int | None  # None: it ran out of time
    output: str
    tests: dict[str, str] | None = None  # None: it wrote no report
    cut_short: bool = False
    found_none: bool = False  # its exit code only says that there are no tests

    @property
    def failing(self) -> list[str]:
        return [name for name, status in (self.tests or {}).items() if status == FAILED]

    @property
    def green(self) -> bool:
        return not self.cut_short and not self.failing and (self.code == 0 or self.found_none)


def of(ran: Ran, report: Path | None = None) -> Outcome:
    output = ran.account()
    try:
        root = ElementTree.fromstring(read_plain(report, MAX_REPORT_BYTES)) if report else None
    except FileNotFoundError:
        root = None
    except (OSError, ElementTree.ParseError) as error:
        return Outcome(ran.code, f"{output}\n[its test report cannot be read: {error}]", cut_short=True)
    if root is None:
        found_none = ran.code == 1 and bool(re.search(r"^No test(s| files) found, exiting with code 1", output, re.M))
        return Outcome(ran.code, output, cut_short=ran.code is None, found_none=found_none)
    tests = _tests(root)
    uncollected = any(error.get("message") == "collection failure" for error in root.iter("error"))
    killed = ran.code is None or ran.code > 128
    cut_short = killed or uncollected or bool(CUT_SHORT.search(output))
    found_none = ran.code == PYTEST_FOUND_NONE and set(tests.values()) <= {SKIPPED}
    return Outcome(ran.code, output, tests, cut_short, found_none)


def _tests(root: ElementTree.Element) -> dict[str, str]:
    tests: dict[str, str] = {}
    for case in root.iter("testcase"):
        name = "::".join(filter(None, (case.get("classname"), case.get("name"))))
        marks = {child.tag for child in case}
        status = FAILED if marks & {"failure", "error"} else SKIPPED if "skipped" in marks else PASSED
        if name and tests.get(name) != FAILED:  # a failing teardown reports the test a second time
            tests[name] = status
    return tests
