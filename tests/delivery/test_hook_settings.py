import pytest
from pydantic import TypeAdapter, ValidationError

from otel_cpt.alerting import outbox
from otel_cpt.alerting.hook_settings import Hook, Hooks
from otel_cpt.errors import UsageError
from tests.delivery.mocks import firing


def test_the_environment_overrides_the_file(monkeypatch):
    monkeypatch.setenv("OTEL_CPT_HOOK_ON_CALL_URL", "http://127.0.0.1/from-environment")
    monkeypatch.setenv("OTEL_CPT_HOOK_ON_CALL_SECRET", "whsec_c2VjcmV0\n")
    hook = Hook(name="on-call", url="http://127.0.0.1/from-file")
    assert hook.url.get_secret_value().path == "/from-environment"
    assert hook.secret.get_secret_value() == "whsec_c2VjcmV0"


def test_printing_a_hook_shows_no_secret():
    hook = Hook(url="http://127.0.0.1/hunter2", secret="whsec_hunter2")
    assert "hunter2" not in f"{hook} {hook!r} {hook.model_dump()} {hook.model_dump_json()}"


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"url": "file:///hunter2"}, "http"),
        ({"url": "hunter2"}, "URL"),
        ({"secret": "hunter2"}, "whsec_"),
        ({"type": "slack", "secret": "hunter2"}, "takes no secret"),
        ({"type": "alertmanager", "secret": "hunter2\nx: y"}, "printable"),
        ({"type": "alertmanager", "url": "http://me:hunter2@127.0.0.1", "secret": "token"}, "not both"),
        ({"kinds": ["cost"]}, "not a kind of alert"),
        ({"type": "email"}, "pagerduty"),
        ({"name": "a b"}, "pattern"),
    ],
)
def test_a_bad_hook_is_refused_without_quoting_its_secret(values, complaint):
    with pytest.raises(ValidationError, match=complaint) as caught:
        Hook(**values)
    assert "hunter2" not in str(caught.value)


def test_names_that_share_environment_variables_are_refused():
    with pytest.raises(ValidationError, match="two hooks are called"):
        TypeAdapter(Hooks).validate_python([{"name": "on-call"}, {"name": "ON_CALL"}])


def test_only_sending_needs_the_secret():
    hook = Hook(type="slack")
    with pytest.raises(UsageError, match="OTEL_CPT_HOOK_SLACK_URL"):
        outbox.jobs(None, [hook])


@pytest.mark.parametrize(
    ("values", "alert", "wanted"),
    [
        ({}, firing(kind="price_change"), True),
        ({"type": "pagerduty"}, firing(kind="price_change"), False),
        ({"type": "pagerduty", "kinds": ["price_change"]}, firing(kind="price_change"), True),
        ({"kinds": ["budget"]}, firing(), False),
        ({"task_types": ["support"]}, firing(), True),
        ({"task_types": ["coding"]}, firing(), False),
        ({"task_types": ["coding"]}, firing(kind="budget", task_type=None), True),
        ({"environments": ["prod"]}, firing(environment="staging"), False),
    ],
)
def test_filters(values, alert, wanted):
    assert Hook(**values).wants(alert) is wanted
