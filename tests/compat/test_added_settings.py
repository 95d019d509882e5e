import json
from pathlib import Path

import pytest

from compat import scenario


@pytest.mark.parametrize("name", ["judged", "curve"])
def test_a_setting_that_an_evaluation_does_not_know_is_no_other_setting(server, name):
    scenario.save_constant_run()
    (path,) = Path("evals", name).rglob("settings.json")
    settings = scenario.document(path)
    del settings["grading"]["verifier_rule_timeout"]
    path.write_text(json.dumps(settings))
    scenario.evaluate(name, server.url)
    assert not server.requests
