"""Prints how many tests of a JUnit report passed, failed and were skipped."""

import sys
from xml.etree import ElementTree


def outcome(case: ElementTree.Element) -> str:
    tags = {child.tag for child in case}
    if tags & {"failure", "error"}:
        return "failed"
    return "skipped" if "skipped" in tags else "passed"


outcomes = [outcome(case) for case in ElementTree.parse(sys.argv[1]).iter("testcase")]
print(*map(outcomes.count, ["passed", "failed", "skipped"]))
