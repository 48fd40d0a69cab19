"""The gate's result for people, and as JUnit XML."""

import re
from collections.abc import Iterator
from xml.etree import ElementTree

from otel_cpt.cli.blocks import Block, Bullets, Heading
from otel_cpt.cli.compare_text import (
    cautions,
    differences_table,
    footer,
    group_title,
    movers_table,
    sides_line,
)
from otel_cpt.cli.output import plain
from otel_cpt.cli.report_text import Document, title
from otel_cpt.wording import dollars, percent


def gate_blocks(result: Document) -> Iterator[Block]:
    yield Heading(f"Cost gate: {result['verdict']}")
    yield sides_line(result)
    yield Bullets([*(reason["message"] for reason in result["reasons"]), *_baseline_notes(result)])
    for group in result["groups"]:
        yield Heading(group_title(group))
        yield Bullets([f"{reason['verdict']}: {reason['message']}" for reason in group["reasons"]])
        if "paired" in group:
            yield differences_table(group)
            yield Bullets(list(cautions(group)))
            yield movers_table(group["movers"] if group["verdict"] != "pass" else [])
        elif side := group.get("candidate"):
            yield f"CPT is {dollars(side['cpt'])} and the success rate {percent(side['success_rate'])}."
    yield from footer(result)


def _baseline_notes(result: Document) -> Iterator[str]:
    if result["accepted"]:
        unrecorded = "" if result["saved_to"] else " (not recorded: there is no baseline file to write)"
        yield f"accepted: {result['accepted']}{unrecorded}"
    if result["saved_to"]:
        done = "moved" if result["baseline_moved"] else "is saved"
        yield f"the baseline {done}: commit {result['saved_to']}"


_ELEMENTS = {"fail": "failure", "needs_decision": "failure", "bad_data": "error", "inconclusive": "skipped"}


def junit(result: Document) -> str:
    """One test case for each task type, and one for each check of the whole candidate that failed."""
    cases = [
        (
            title(group["task_type"], group["environment"], group.get("config")),
            group["verdict"],
            group["reasons"],
        )
        for group in result["groups"]
    ]
    cases += [(reason["code"], reason["verdict"], [reason]) for reason in result["reasons"]]
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name="otel-cpt gate", tests=str(len(cases)))
    for name, verdict, reasons in cases:
        case = ElementTree.SubElement(suite, "testcase", classname="otel-cpt.gate", name=_xml_text(name))
        message = _xml_text("; ".join(reason["message"] for reason in reasons))
        attributes = {"type": verdict, "message": message} if verdict in _ELEMENTS else {}
        ElementTree.SubElement(case, _ELEMENTS.get(verdict, "system-out"), attributes).text = message
    for total, element in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(total, str(len(suite.findall(f"testcase/{element}"))))
    ElementTree.indent(root)
    content: bytes = ElementTree.tostring(root, encoding="us-ascii", xml_declaration=True)
    return content.decode()


def _xml_text(text: str) -> str:
    return re.sub("[\ud800-\udfff\ufffe\uffff]", "\ufffd", plain(text))
