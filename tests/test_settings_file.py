import os
import subprocess
import sys

import pytest

from ebbtide import Defaults, InvalidType, UnreadableFile


@pytest.fixture
def file(tmp_path):
    with Defaults.override(
        DECAY_RATE=0.1, CONFIDENCE_EVIDENCE_CAP=20, VALIDITY_GATING_ENABLED=True
    ):
        yield tmp_path / "settings.json"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_each_value_takes_its_constant_s_type(file, encoding):
    text = '{"DECAY_RATE": 1,\r\n"CONFIDENCE_EVIDENCE_CAP": 5.0, "VALIDITY_GATING_ENABLED": false}'
    file.write_text(text, encoding)
    Defaults.load(file)
    found = (
        Defaults.DECAY_RATE,
        Defaults.CONFIDENCE_EVIDENCE_CAP,
        Defaults.VALIDITY_GATING_ENABLED,
    )
    assert repr(found) == "(1.0, 5, False)"


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ('"DECAY_RAET": 1}', "has no constant DECAY_RAET"),
        ('"load": 1}', "has no constant load"),
        ('"TD_ALPHA": "0.2"}', "TD_ALPHA must be a finite number, not '0.2'"),
        ('"TD_ALPHA": NaN}', "TD_ALPHA must be a finite number"),
        ('"TD_ALPHA": true}', "TD_ALPHA must be a finite number"),
        ('"TD_ALPHA": 1' + "0" * 400 + "}", "too large"),
        ('"CONFIDENCE_EVIDENCE_CAP": 2.5}', "must be a whole number"),
        ('"NEVER_RECORD_ENABLED": 0}', "must be true or false"),
        ('"DECAY_RATE": 0}', "DECAY_RATE must be above 0"),
        ('"INITIAL_CONFIDENCE": 50}', "INITIAL_CONFIDENCE must be from 0 to 1, not 50"),
        ('"CONFIDENCE_EVIDENCE_CAP": 0}', "must be 1 or more"),
        ('"CO_OCCURRENCE_DECAY_FACTOR": 1}', "from 0 to below 1"),
        ("\n}", "not JSON: .*line [12] column"),
    ],
)
def test_a_bad_file_sets_nothing(file, rest, message):
    before = Defaults.TD_GAMMA
    file.write_text('{"TD_GAMMA": 0.3, ' + rest)
    with pytest.raises(UnreadableFile, match=f"settings.json: .*{message}"):
        Defaults.load(file)
    assert Defaults.TD_GAMMA == before != 0.3


def test_what_is_no_settings_file(file):
    with pytest.raises(UnreadableFile, match="No such file"):
        Defaults.load(file)
    file.write_text("[0.3]")
    with pytest.raises(UnreadableFile, match="expected names and values"):
        Defaults.load(file)
    with pytest.raises(InvalidType):
        Defaults.load(0)


@pytest.mark.parametrize(
    ("text", "rate", "warning"),
    [
        ('{"DECAY_RATE": 0.3}', "0.3", ""),
        ('{"DECAY_RATE": -1}', "0.1", "ignoring EBBTIDE_SETTINGS"),
    ],
)
def test_the_environment_s_file_reaches_the_built_in_models(file, text, rate, warning):
    file.write_text(text)
    code = "from ebbtide.recipes import DefaultMemory as M; print(M.relevance.decay_rate)"
    environment = os.environ | {"EBBTIDE_SETTINGS": str(file)}
    done = subprocess.run(
        [sys.executable, "-c", code], env=environment, capture_output=True, text=True
    )
    assert done.stdout.strip() == rate and warning in done.stderr
