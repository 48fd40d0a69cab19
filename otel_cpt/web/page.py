"""The page as one piece of HTML, with a policy under which nothing but its own code can run or load."""

import base64
import hashlib
import re
from dataclasses import dataclass
from pathlib import Path
from string import Template

STATIC = Path(__file__).parent / "static"
CHART_LIBRARY = STATIC / "vendor" / "chart.js-4.6.4" / "chart.umd.min.js"

_IMPORT = re.compile(r'^import [^;]+ from "([^"]+)";\n', re.MULTILINE)
_EXPORT = re.compile("^export ", re.MULTILINE)


@dataclass(frozen=True)
class Page:
    html: str
    policy: str


def page(answers_json: str | None = None) -> Page:
    """Given the API's answers, the page reads those and may make no request at all."""
    style, library = (path.read_text("utf-8") for path in (STATIC / "page.css", CHART_LIBRARY))
    # In ASCII, the script keeps its digest whatever encoding the page is printed in.
    script = _joined(STATIC / "js" / "main.js", set()).encode("ascii", "backslashreplace").decode()
    directives = [
        "default-src 'none'",
        f"script-src {_digest(library)} {_digest(script)}",
        f"style-src {_digest(style)}",
        "img-src data:",
        "connect-src 'self'" if answers_json is None else "connect-src 'none'",
        "base-uri 'none'",
        "form-action 'none'",
        "require-trusted-types-for 'script'",
    ]
    policy = "; ".join(directives)
    # With no "<" in the data, no name from telemetry can end the element that holds it.
    answers = (answers_json or "null").replace("<", "\\u003c")
    template = Template((STATIC / "page.html").read_text("utf-8"))
    html = template.substitute(policy=policy, style=style, library=library, script=script, answers=answers)
    return Page(html, policy)


def _joined(module: Path, seen: set[Path]) -> str:
    """A module after those it imports, all in one scope: a page opened from disk cannot import."""
    seen.add(module)
    source = module.read_text("utf-8")
    imported = [(module.parent / name).resolve() for name in _IMPORT.findall(source)]
    before = "".join(_joined(each, seen) for each in imported if each not in seen)
    return before + _EXPORT.sub("", _IMPORT.sub("", source))


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
