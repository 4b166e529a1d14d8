import subprocess
import sys
from pathlib import Path

CONFIG = """
[[operations]]
include-path-regex = "/{shelf}/"
parameters = { shelf = "default" }
"""


def test_schemathesis_finds_no_server_error(serve, url, tmp_path):
    server = serve("--db", url)
    server.calls.stock({"0": [1, 0], "tea": [0, 1], "a": [1, 1]})
    (tmp_path / "schemathesis.toml").write_text(CONFIG)
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json"]
    command += ["--checks", "not_a_server_error,response_schema_conformance", "--seed", "0"]
    command += ["--phases", "examples,coverage,fuzzing", "--max-examples", "25"]
    command += ["--request-timeout", "120", "--suppress-health-check", "all"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-6000:]
    assert 'route="rank",status="200"' in server.calls.http.get("/metrics").text
    assert "Traceback" not in server.said()
