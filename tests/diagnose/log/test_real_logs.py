"""What the lab's broken environments really print is explained, with and without them."""

import pytest

import lab
from torchmend.commands.explain import explain

pytestmark = pytest.mark.lab
BROKEN = [scenario for scenario in lab.scenarios().values() if scenario.cause]


@pytest.mark.parametrize("scenario", BROKEN, ids=lambda scenario: scenario.name)
def test_the_real_failure_is_explained(scenario):
    if missing := lab.missing_tool(scenario.recipe.platform):
        pytest.skip(f"needs {missing}")
    env = lab.environment(scenario.name)
    done = env.probe()
    assert done.returncode != 0
    log = done.stdout + done.stderr
    assert [finding.code for finding in explain(log).findings][:1] == [scenario.cause], log
    confirmed = explain(log, python=env.python).findings[0]
    assert (confirmed.code, confirmed.confidence) == (scenario.cause, "proven"), log
