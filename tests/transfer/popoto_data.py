"""Models and data that either library can hold. As a program it exports them from Popoto."""

import os
import sys
from contextlib import suppress
from datetime import UTC, date, datetime, time
from decimal import Decimal
from importlib.metadata import entry_points

DAY = 86_400
VALUES = {
    "price": Decimal("9.5"),
    "raw": b"\x00\xff",
    "born": date(2001, 2, 3),
    "alarm": time(7, 30),
    "seen": datetime(2024, 3, 1, 9, 30, tzinfo=UTC),
    "pair": (1, "b"),
    "kinds": {"x"},
    "extra": {"deep": [1, {"a": 2.5}], "by_number": {3: "c"}},
}


def declare(lib):
    class Fact(lib.AccessTrackerMixin, lib.PredictionLedgerMixin, lib.Model):
        agent = lib.KeyField()
        name = lib.KeyField()
        text = lib.StringField(default="")
        importance = lib.FloatField(default=0.5)
        tags = lib.TagField()
        price = lib.DecimalField(null=True)
        raw = lib.BytesField(null=True)
        born = lib.DateField(null=True)
        alarm = lib.TimeField(null=True)
        seen = lib.DatetimeField(null=True)
        pair = lib.TupleField(null=True)
        kinds = lib.SetField(null=True)
        extra = lib.DictField(null=True)
        relevance = lib.CyclicDecayField(
            base_score_field="importance",
            partition_by="agent",
            cycles=[(DAY, 0.5, 0)],
            pressure_rate=0.1,
        )
        confidence = lib.ConfidenceField()
        validity = lib.ValidityField()
        links = lib.CoOccurrenceField()
        words = lib.BM25Field(source="text")
        bloom = lib.ExistenceFilter(fingerprint_fn=lambda fact: fact.text)

    return Fact


def __getattr__(name):
    """Lets `popoto-transfer --model` find the model."""
    if name != "Fact":
        raise AttributeError(name)
    import popoto

    return declare(popoto)


def fill_facts(lib):
    Fact = declare(lib)
    tea = Fact.create(agent="ada", name="a:b-c", text="Ada drinks tea.", tags=["drink"], **VALUES)
    cake = Fact(agent="ada", name="cake", text="Ada bakes cake.", relevance=1_600_000_000.0)
    cake.save(skip_auto_now=True)
    Fact.create(agent="bo", name="tea", text="Bo drinks tea.")
    for signal in (0.9, 0.8, 0.1):
        lib.ConfidenceField.update_confidence(tea, "confidence", signal)
    Fact._meta.fields["links"].link(Fact, tea.db_key.redis_key, cake.db_key.redis_key, 0.4)
    tea.on_read()
    tea.confirm_access()
    tea.strengthen_cycle("relevance", 1.5)
    Fact.record_prediction(tea, {"cups": 2})
    Fact.resolve_prediction(tea, {"cups": 3})
    Fact.record_prediction(cake, {"slices": 8})
    for city in ("York", "Bath"):
        home = Fact(agent="ada", name=city, text=f"Ada lives in {city}.")
        lib.SupersessionProtocol.save_and_supersede(home, identity_key=("ada", "lives in"))


def fill_memories(lib, Memory):
    """As Popoto's hook keeps them: an agent for each project's folder."""
    old = Memory(agent_id="api", content="Deploys go out on Tuesday.", importance=0.8)
    old.relevance = 1_600_000_000.0
    old.save(skip_auto_now=True)
    new = Memory.create(agent_id="api", content="The staging port is 9090.")
    Memory.create(agent_id="web", content="The logo is green.")
    lib.ConfidenceField.update_confidence(old, "confidence", 0.9)
    links = Memory._meta.fields["associations"]
    links.link(Memory, old.db_key.redis_key, new.db_key.redis_key, 0.3)


def export_with_popoto(folder):
    import popoto
    from popoto.recipes import DefaultMemory

    fill_facts(popoto)
    fill_memories(popoto, DefaultMemory)
    [command] = entry_points(group="console_scripts", name="popoto-transfer")
    for name, model in (("facts", "__main__:Fact"), ("hook", "popoto.recipes:DefaultMemory")):
        sys.argv[1:] = [
            "export",
            "--allow-db0",
            "--model",
            model,
            "--out",
            f"{folder}/{name}.jsonl",
        ]
        with suppress(SystemExit):
            command.load()()


if __name__ == "__main__":
    assert os.environ["REDIS_URL"], "Popoto would use port 6379"
    export_with_popoto(sys.argv[1])
