"""The model, token class and rate variant that a bill's own words name."""

import re
from decimal import Decimal
from functools import lru_cache

from otel_cpt.finops.bills.charge import SEARCHES

_NOT_TOKENS = re.compile(
    r"\b(storage|provisioned|reserved|tpm|training|tuning|hosting|guardrails?|scale tier)\b"
)
_CLASSES = {
    SEARCHES: r"\b(web|file) search|\bgrounding\b",
    "cache_write": r"\bcache (writes?|creation)\b|\bcd wr\b",
    "cache_read": r"(?<!\bno )\bcach(e|ed|ing)\b|\bcchd\b",
    "output": r"\b(output|outp|reasoning|completion)\b",
    "fresh_input": r"\b(input|inp|prompt)\b",
}
_VARIANTS = {
    "batch": r"\bbatch",
    "flex": r"\bflex\b",
    "priority": r"\bpriority\b",
    "fast": r"\bfast\b",
    "1h": r"\b(1|12) h\b|\bttl 3600\b",
    "long": r"\blong\b|\bl ctx\b|\b200 k 1 m\b|> 200 k\b|\bfrom 200001\b",
}
_FAMILY = re.compile(
    r"(?<![a-z])(claude|gemini|gemma|gpt|o\d|text-embedding|nova|titan|llama|mistral|mixtral|ministral|pixtral"
    r"|magistral|deep ?seek|qwen|kimi|grok|command|jamba|palmyra|minimax|glm|nemotron)(?![a-z])"
)
_MODEL_ENDS = re.compile(
    r"[(,|—–]| - |[ _-](input|inp|output|outp|text|audio|image|video|cache|cached|caching|thinking|ga"
    r"|global|glbl|regional|batch|priority|flex|long|short|tokens?|predictions?|mantle|usage|provisioned"
    r"|in|for|on|with|per)(?![a-z])"
)
_UNIT = re.compile(r"(?:per )?(\d+)? ?(k|m|thousand|million)? ?(tokens?|count|requests?|calls?|searches)?")
_SCALES = {None: 1, "k": 10**3, "thousand": 10**3, "m": 10**6, "million": 10**6}


@lru_cache(maxsize=4096)
def words(text: str) -> str:
    """`CacheWrite1hInputTokenCount` and `cache_write_1h` as lower-case words."""
    return " ".join(re.findall(r"[a-z]+|\d+|>", _humps(text).lower()))


def _humps(text: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", text)


def token_class(*texts: str | None) -> str | None:
    """From the first of these texts that names one."""
    spelled = [words(text) for text in texts if text]
    if any(_NOT_TOKENS.search(text) for text in spelled):
        return None
    return next((name for text in spelled for name, sign in _CLASSES.items() if re.search(sign, text)), None)


def variant(provider: str, *texts: str | None) -> frozenset[str]:
    text = " / ".join(words(text) for text in texts if text)
    signs = _VARIANTS | ({"global": r"\bglobal\b"} if provider == "aws" else {})
    return frozenset(name for name, sign in signs.items() if re.search(sign, text))


def model_named(*texts: str | None) -> str | None:
    """`claude4.6sonnet` from `USE1-Claude4.6Sonnet-input-tokens`: a family, up to the first billing word."""
    for text in texts:
        if model_id := re.match(r"([a-z][\w.:@/-]*), ", text or ""):
            return model_id[1]
        lowered = _humps(text or "").lower()
        if family := _FAMILY.search(lowered):
            end = _MODEL_ENDS.search(lowered, family.end())
            return lowered[family.start() : end.start() if end else None].strip()
    return None


def unit_size(unit: str | None) -> Decimal | None:
    """1000 for `1K tokens`. None for a unit that is no count of tokens or searches, such as `Units`."""
    found = _UNIT.fullmatch(words((unit or "").replace(",", "")))
    return Decimal(int(found[1] or 1) * _SCALES[found[2]]) if found and (found[2] or found[3]) else None
