"""Reading the few wanted fields out of another program's JSON."""

import hashlib
import json
from datetime import datetime
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from otel_cpt.errors import InputError
from otel_cpt.importers.spans import EARLIEST, LATEST


def _plausible(moment: datetime) -> datetime:
    if not EARLIEST.year <= moment.year < LATEST.year:
        raise ValueError(f"the year is not between {EARLIEST.year} and {LATEST.year}")
    return moment


Count = Annotated[int, BeforeValidator(lambda count: count or 0), Field(ge=0, le=10**15)]
Dollars = Annotated[float, Field(ge=0, lt=1e6)]
Time = Annotated[datetime, AfterValidator(_plausible)]


class Shape(BaseModel):
    """The part of a JSON object that is read. Everything else, prompts included, is dropped."""

    model_config = ConfigDict(coerce_numbers_to_str=True, protected_namespaces=(), defer_build=True)


AnyShape = TypeVar("AnyShape", bound=Shape)


def parse(shape: type[AnyShape], document: object, place: str) -> AnyShape:
    """From JSON text or its value. The error does not quote the input, which may be a prompt."""
    try:
        return (
            shape.model_validate_json(document)
            if isinstance(document, bytes)
            else shape.model_validate(document)
        )
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        where = ".".join(map(str, first["loc"]))
        raise InputError(f"{place}: {where + ': ' if where else ''}{first['msg']}") from None


def fingerprint(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()[:16]


def dig(value: Any, *keys: str) -> Any:
    """What lies at these keys of free-form JSON, or None."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
