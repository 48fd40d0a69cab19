import subprocess
import sys

import pytest

from otel_cpt.cli import COMMANDS
from otel_cpt.config import load_config
from otel_cpt.errors import UsageError


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[sever]", "unknown key sever; did you mean server?"),
        ("[server]\nsend_tokn = 'hunter2'", "unknown key server.send_tokn; did you mean send_token?"),
        ("[[dialects]]\nname = 'a'\nscope = []", "unknown key dialects[1].scope; did you mean scopes?"),
        ("[evaluations.rubric]\npass_scor = 1", "did you mean pass_score?"),
        (
            "[costs]\nreview_hourly_usd = -1",
            "costs.review_hourly_usd: Input should be greater than or equal to 0",
        ),
        ("[server]\ntls_cert = 'a'", "tls_cert and tls_key go together"),
        ("[server\n", "line 1"),
    ],
)
def test_a_fault_is_named_with_its_key(tmp_path, text, message):
    (tmp_path / "otel-cpt.toml").write_text(text)
    with pytest.raises(UsageError) as raised:
        load_config(tmp_path / "otel-cpt.toml")
    assert message in str(raised.value)
    assert "hunter2" not in str(raised.value)


def test_the_environment_overrides_a_secret(tmp_path, monkeypatch):
    (tmp_path / "otel-cpt.toml").write_text("[server]\nsend_token = 'from the file'")
    monkeypatch.setenv("OTEL_CPT_SEND_TOKEN", "from the environment")
    for path in (tmp_path / "otel-cpt.toml", None):
        config = load_config(path)
        assert config.server.send_token.get_secret_value() == "from the environment"
        assert "from the" not in repr(config)


def test_help_loads_no_heavy_library():
    program = f"""
import contextlib, sys
from otel_cpt.cli import main
for command in {list(COMMANDS)}:
    with contextlib.suppress(SystemExit):
        main([command, "--help"])
heavy = {{"numpy", "pyarrow", "duckdb", "grpc", "pydantic", "aiohttp"}}
sys.exit(", ".join(heavy & set(sys.modules)) or None)
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (result.returncode, result.stderr, result.stdout.count("usage:")) == (0, "", len(COMMANDS))
