import pytest

from ebbtide import Memory
from ebbtide.coding.agent_memory import CodingMemory
from ebbtide.retrieval.budget import estimate_tokens
from tests.inspection import keys_of


@pytest.fixture
def coding(store, tmp_path, monkeypatch):
    monkeypatch.delenv("EBBTIDE_BANK", raising=False)
    return CodingMemory(tmp_path / "one" / "api", store=store)


def test_projects_share_the_user_bank_and_nothing_else(coding, store, tmp_path):
    other = CodingMemory(tmp_path / "two" / "api", store=store)
    coding.retain(["Always indent with tabs."], thread="s1")
    coding.user.remember("I indent by four columns.")
    assert [hit.text for hit in other.context("indent").hits] == ["I indent by four columns."]
    assert "tabs" not in other.briefing(set_up=True)
    for text in (coding.context("indent").text, coding.briefing(set_up=True)):
        assert text.index("[2024-10-04] ") < text.index("tabs") < text.index("four columns")
    assert len(coding.user) == 1


def test_a_project_rule_overrules_a_preference_with_its_key(coding):
    coding.user.remember("Indent with tabs.", key="indent")
    coding.project.remember("Indent with spaces.", key="indent")
    for text in (coding.context("indent").text, coding.briefing(set_up=True)):
        assert "spaces" in text and "tabs" not in text


def test_an_entry_is_shown_once_until_it_changes_or_the_session_is_briefed(coding):
    id = coding.project.remember("Deploys go out on Tuesday.").ids[0]
    assert coding.context("deploys", thread="s1")
    assert not coding.context("deploys", thread="s1")
    assert coding.context("deploys", thread="s2")
    coding.project.update(id, text="Deploys go out on Friday.")
    assert coding.context("deploys", thread="s1")
    coding.briefing(thread="s1")
    assert coding.context("deploys", thread="s1")


def test_the_query_is_the_last_two_turns_and_they_do_not_recall_themselves(coding):
    coding.project.remember_many(["Billing is in Go.", "Search is in Rust.", "Mail is in Perl."])
    session = ["About billing.", "About search.", {"role": "assistant", "content": "Yes."}, "Mail?"]
    coding.retain(session[1:], thread="s1")
    texts = {hit.text for hit in coding.context(session, thread="s1").hits}
    assert texts == {"Search is in Rust.", "Mail is in Perl."}


def test_the_budgets_hold(coding):
    for memory in (coding.project, coding.user):
        tags = ["architecture", "conventions", "decisions", "preferences"]
        memory.remember_many(
            {"text": f"Deploy rule {n} {'understanding ' * 9}.", "tags": tags[n % 4]}
            for n in range(200)
        )
    context = coding.context("What is our understanding of the deploy rules?")
    assert len(context.hits) == 8 and estimate_tokens(context.text) <= 1200
    coding.project.set_up_mental_models(max_tokens=5000)
    assert 8500 < len(coding.briefing(set_up=True)) <= 9000


def test_what_was_injected_is_not_retained(coding):
    coding.project.remember("Always indent with tabs.")
    coding.user.remember("I indent by four columns.")
    echo = [coding.briefing(set_up=True), coding.context("indent").text]
    assert coding.retain(echo, thread="s1").stored == 0


def test_an_empty_project_gets_no_keys(coding, store):
    assert coding.briefing(thread="s1", set_up=True) == ""
    assert not coding.context("anything", thread="s1")
    assert keys_of(store) == []


def test_only_setup_creates_models_and_a_dropped_one_stays_dropped(coding):
    coding.retain(["Always indent with tabs."], thread="s1")
    assert coding.briefing() == ""
    coding.project.drop_mental_models("conventions")
    assert coding.briefing(set_up=True) == ""


def test_two_people_on_one_server_have_their_own_preferences(store, tmp_path, monkeypatch):
    def person(name):
        for variable in ("HOME", "EBBTIDE_HOME"):
            monkeypatch.setenv(variable, str(tmp_path / name))
        return CodingMemory(tmp_path / "api", store=store)

    Memory("user-wide").remember("Indent as the editor does.")
    person("ada").user.remember("I indent with tabs.")
    assert [hit.text for hit in person("bo").context("indent").hits] == [
        "Indent as the editor does."
    ]
    assert len(person("ada").context("indent").hits) == 2


def test_an_old_request_gives_way_to_a_rule_in_any_thread(store, tmp_path):
    coding = CodingMemory(tmp_path, store=store)
    old = [
        "rename getUser to fetchUser",
        "theres a typo on the pricing page",
        "why is the build red",
    ]
    for thread, said in enumerate([*old, "all queries go through Dapper", "java build is maven"]):
        coding.retain([said], thread=str(thread))
    assert old[0] not in coding.context("write the sql for weekly active accounts").text
    assert coding.context("the build is red, add jackson").hits[0].text == "java build is maven"


def test_a_question_about_the_past_gets_more_turns_than_a_task(store, tmp_path):
    coding = CodingMemory(tmp_path, store=store)
    coding.retain(["Never push to main."], thread="rules")
    for part in ("login", "search", "export", "upload", "billing"):
        reply = {"role": "assistant", "content": f"I gave the rate limiter a bucket for {part}."}
        coding.retain([reply], thread=part)
    counts = []
    for prompt in ("what did we decide about the rate limiter", "refactor the rate limiter"):
        coding.briefing(thread=prompt, set_up=True)
        counts.append(coding.context(prompt, thread=prompt).text.count("bucket"))
    assert counts[0] == 5 and counts[1] <= 3
