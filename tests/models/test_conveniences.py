import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from ebbtide import BooleanField, IntField, KeyField, Model, ModelException, NeverRecordMixin

pytestmark = pytest.mark.usefixtures("store")


class Job(NeverRecordMixin, Model):
    owner = KeyField(default="ann")
    id = KeyField()
    tries = IntField(default=0)

    class Meta:
        partition_by = "owner"


def test_load_and_exists_take_a_key_or_values():
    job = Job.create(id="a", tries=2)
    assert Job.load(job.pk) == Job.load(id="a") == asyncio.run(Job.async_load(tries=2)) == job
    assert (Job.exists(job.db_key), Job.exists(tries=2)) == (True, True)
    assert (Job.load(id="b"), Job.exists("Job:b:ann"), Job.exists(id="b")) == (None, False, False)


def test_one_of_several_racing_callers_creates_the_record():
    def claim(number):
        return Job.get_or_create({"tries": number}, owner="ann", id=str(number // 4))

    with ThreadPoolExecutor(4) as pool:
        claims = list(pool.map(claim, range(80)))
    assert sum(created for _, created in claims) == Job.query.count() == 20
    assert all(job.tries == Job.load(job.pk).tries for job, _ in claims)


def test_get_or_create_overwrites_nothing():
    Job.create(id="a", tries=1)
    with pytest.raises(ModelException, match="other values"):
        Job.get_or_create(id="a", tries=2)
    assert Job.load(id="a").tries == 1


def test_update_or_create():
    assert Job.update_or_create({"tries": 1}, id="a")[1] is True
    assert Job.update_or_create({"tries": 2}, id="a")[1] is False
    assert Job.load(id="a").tries == 2
    declined, created = Job.update_or_create(id="off the record")
    assert (created, declined.was_saved) == (False, False)
    assert Job.never_record_counts() == {"off_the_record": 1}


def test_bulk_calls_span_batches_and_partitions():
    jobs = [Job(owner=n % 3, id=n) for n in range(10)] + [Job(id="off the record")]
    saved = Job.bulk_create(iter(jobs), batch_size=4)
    assert [job.was_saved for job in saved] == [True] * 10 + [False]
    assert Job.bulk_update(Job.query.filter(owner=0), batch_size=3, tries=5) == 4
    assert Job.bulk_delete([*Job.query.filter(tries=5), Job(id="absent")]) == 4
    assert (Job.delete_all(batch_size=4), Job.query.count()) == (6, 0)


def test_a_bulk_call_checks_every_record_before_it_writes():
    jobs = [Job(id=n) for n in range(5)]
    jobs[-1].tries = "x"
    with pytest.raises(ValueError, match="tries"):
        Job.bulk_create(jobs, batch_size=2)
    with pytest.raises(TypeError):
        Job.bulk_create([jobs[0], "Job:1:ann"])
    with pytest.raises(ModelException, match="trys"):
        Job.bulk_update(jobs, trys=1)
    assert Job.query.count() == 0


def test_objects_is_the_query_unless_a_field_has_the_name():
    class Scene(Model):
        objects = IntField()

    job, scene = Job.create(id="a"), Scene.create(objects=3)
    assert Job.objects.filter(id="a").all() == [job]
    assert Scene.query.get(scene.pk).objects == 3


def test_a_field_may_have_one_of_these_names():
    class Host(Model):
        load = IntField()
        is_valid = BooleanField()

    host = Host.query.get(Host.create(load=3).pk)
    assert (host.load, host.is_valid, Job(id="a").is_valid()) == (3, None, True)
