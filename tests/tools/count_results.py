"""count_results.py REPORT ALLOWED: prints how many tests of a JUnit report passed, failed and were skipped.

With CI set, a skip counts as a failure unless its reason holds one of the lines of the file ALLOWED.
"""

import os
import sys
from pathlib import Path
from xml.etree import ElementTree


def outcome(case: ElementTree.Element, allowed: list[str]) -> str:
    for problem in case.findall("failure") + case.findall("error"):
        if case.get("classname") is None:  # cmocka prints nothing while it writes a report
            print(f"FAILED {case.get('name')}: {problem.text}", file=sys.stderr)
        return "failed"
    skip = case.find("skipped")
    if skip is None:
        return "passed"
    reason = skip.get("message", "")
    if not os.environ.get("CI") or any(line in reason for line in allowed):
        return "skipped"
    print(f"FAILED {case.get('name')}: CI does not allow this skip: {reason}", file=sys.stderr)
    return "failed"


def main(report: str, allowed_file: str) -> None:
    allowed = [line for line in Path(allowed_file).read_text().splitlines() if line and not line.startswith("#")]
    outcomes = [outcome(case, allowed) for case in ElementTree.parse(report).iter("testcase")]
    if not outcomes:
        sys.exit(f"{report} holds no tests")
    print(*map(outcomes.count, ["passed", "failed", "skipped"]))


main(*sys.argv[1:])
