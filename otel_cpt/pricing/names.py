"""The affixes that a model name may carry. Any other difference makes it another model."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

LONGEST = 512

DATE = re.compile(r"[-@](20\d\d)-?(0[1-9]|1[0-2])-?(0[1-9]|[12]\d|3[01])(?=$|:|-v\d)")
BEDROCK_PROFILE = re.compile(r"^(global|regional|us|us-gov|eu|apac|au|jp|in|ca|uk|kr|sa)\.(?=[a-z]\w+\.)")
BEDROCK_VENDOR = re.compile(
    r"^(ai21|amazon|anthropic|cohere|deepseek|google|meta|minimax|mistral|moonshot|moonshotai|nvidia|openai"
    r"|qwen|writer|xai|zai)\.(?=[a-z])"
)
_BEDROCK_ARN = re.compile(r"^arn:aws[\w-]*:bedrock:[^/]*:(?:foundation-model|inference-profile)/")
_GOOGLE_PATH = re.compile(r"^(?:projects/[^/]+/locations/([^/]+)/)?(publishers/[^/]+/)?models/")
# LiteLLM's `bedrock/us-east-1/…` and `azure/eu/…`, once the provider is taken off.
_REGION_PATH = re.compile(r"^(?:(us-gov|[a-z]{2})-[a-z]+-\d|(us|eu|global))/")
_CONTEXT = re.compile(r"\[\d+[km]\]$")
_FINE_TUNE = re.compile(r"^(ft:[^:]+):.*")
_REVISION = re.compile(r"(?:[-@]00\d|@latest|@default)$")
_VERSION = re.compile(r"(?::\d|:\d+k|-v\d+|-latest|-\d\d-(?:20)?\d\d|-\d{4})$")
# Only these families publish previews at the price of the model itself.
_PREVIEW = re.compile(r"^((?:gemini|computer-use|gpt-.*(?:audio|realtime)).*)-(?:preview|exp|customtools)$")


@dataclass(frozen=True)
class Name:
    """A model name, apart from what its form says about where the model ran."""

    text: str
    host: str | None = None
    region: str | None = None


def parse(name: str) -> Name:
    name = _CONTEXT.sub("", name)
    if path := _GOOGLE_PATH.match(name):
        return Name(name[path.end() :], "google" if path[1] or path[2] else None, path[1])
    region = None
    if path := _REGION_PATH.match(name):
        name, region = name[path.end() :], path[1] or path[2]
    name = _BEDROCK_ARN.sub("", name)
    if profile := BEDROCK_PROFILE.match(name):
        return Name(name[profile.end() :], "aws", profile[1])
    if BEDROCK_VENDOR.match(name) or re.match(r"arn:aws[\w-]*:bedrock:", name):
        return Name(name, "aws", region)
    return Name(name, "google" if name.startswith("claude") and "@" in name else None, region)


def spellings(name: str) -> Iterator[tuple[str, bool]]:
    """The name, then ever shorter ones, each with whether it has lost a version and so needs a stem."""
    yield name, False
    name, versionless = _FINE_TUNE.sub(r"\1", name), False
    for _ in range(5):
        yield name, versionless
        if DATE.search(name):
            yield DATE.sub(r"-\1-\2-\3", name), versionless
            yield DATE.sub(r"-\1\2\3", name), versionless
        if DATE.search(name) and not re.search(r"-v\d+(:\d+k?)*$", name):
            name = DATE.sub("", name)
        elif _REVISION.search(name):
            name = _REVISION.sub("", name)
        elif _VERSION.search(name):
            name, versionless = _VERSION.sub("", name), True
        elif preview := _PREVIEW.match(name):
            name, versionless = preview[1], True
        else:
            return
    yield name, versionless
