"""`ebbtide rules export` and `import`."""

import random

import pytest

from ebbtide import Memory
from ebbtide.memory.shared_rules import Rule
from ebbtide.terminal import rules_file


def rules(command, *options):
    return {line["text"]: line for line in command("rules", "--json", *options).json}


@pytest.fixture
def load(command, tmp_path):
    """Imports a file with these rules. Gives how many were added, known and retired."""

    def run(*texts):
        (tmp_path / "rules.md").write_text("".join(f"- {text}\n" for text in texts))
        done = command("rules", "import", "rules.md", "--json").json
        return done["added"], done["known"], done["retired"]

    return run


def test_a_teammate_gets_the_rules_and_nothing_else(command, live, tmp_path):
    mine = Memory("default", store=live)
    mine.ingest(["thanks!", "Never push to main.", "Keep your answers short."], thread="one")
    mine.ingest([{"role": "assistant", "content": "Which package manager should we use?"}, "pnpm"])
    mine.remember_many(
        ["I'm allergic to peanuts.", "My daughter is called Mia.", "Tom is on sick leave"]
    )
    old, new, rejected = mine.remember_many(
        ["Retry webhooks 3 times.", "Retry webhooks 5 times.", "Write docs in British English."]
    ).ids
    mine.amend(new, old, reason="changed")
    mine.reject(rejected)
    assert "Left out (personal)" in command("rules", "export", "rules.md").err
    assert command("rules", "import", "rules.md", "--bank", "theirs").code == 0
    assert set(rules(command, "--bank", "theirs")) == {
        "Never push to main.",
        "Retry webhooks 5 times.",
        "Which package manager should we use: pnpm",
    }
    again = command("rules", "export", "--bank", "theirs").out
    assert sorted(again.splitlines()) == sorted((tmp_path / "rules.md").read_text().splitlines())
    assert command("rules", "import", "rules.md", "--json").json["added"] == 0


def test_an_approved_proposal_says_that_it_was_agreed(command, live):
    mine, offer = Memory("default", store=live), "I suggest we switch from npm to pnpm."
    mine.ingest(["Always use npm as the package manager."], thread="one")
    reply = {"role": "assistant", "content": f"{offer} Shall I go ahead?"}
    mine.ingest(["installs are slow", reply, "yes, do it"], thread="two")
    exported = command("rules", "export", "--json").json["rules"]
    assert [rule["text"] for rule in exported] == [f'Agreed: "{offer}"']


def test_every_item_is_a_rule_whatever_it_reads_like(command, load):
    texts = [
        "Use npm for packages.",
        "Use pnpm instead of npm.",
        "The parent restarts its children.",
    ]
    texts += ["Deploys go out on Tuesday.", "No deploys on Friday.", "ok"]
    assert load(*texts) == (6, 0, 0)
    assert {one["text"] for one in command("rules", "export", "--json").json["rules"]} == set(texts)


def test_importing_again_follows_the_file_and_respects_the_user(command, load):
    main, tabs, docs, tea = (
        "Never push to main.",
        "Indent with tabs.",
        "Write docs.",
        "Tea at four.",
    )
    load(main, tabs, docs, tea)
    command("rules", "reject", rules(command)[tabs]["id"])
    command("rules", "replace", rules(command)[docs]["id"], "Write docs in Welsh.")
    assert load(main, tabs, docs, "Sign each commit.") == (1, 3, 1)
    assert set(rules(command)) == {main, "Write docs in Welsh.", "Sign each commit."}
    load(main, tea)
    assert set(rules(command)) == {main, "Write docs in Welsh.", tea}


def test_a_rule_that_the_file_takes_back_returns(command, load):
    old, new = (
        "Use npm for all package installs.",
        "Use pnpm instead of npm for all package installs.",
    )
    for text in (old, new, old):
        load(text)
        assert set(rules(command)) == {text}


def test_a_bad_file_or_an_empty_bank_changes_nothing(command, live, tmp_path):
    file = tmp_path / "rules.md"
    for text in ("Only prose.", "- Fine.\n- " + "long " * 500, "- Fine.\n- Off the record: x"):
        file.write_text(text)
        assert command("rules", "import", file).code == 1 and live.banks() == []
    assert command("rules", "export", file).code == 1 and file.read_text() == text


def test_a_persons_markdown_is_read():
    text = "# Ours\nProse.\n## Decisions ##\n* One\n  wrapped.\n  - Inner\n\nProse.\n1. Two\n---\n"
    text += "<!--\n- Hidden\n-->\n```\n- Code\n```\n-\n"
    assert rules_file.read(text) == [
        Rule("Decisions", it) for it in ("One wrapped.", "One: Inner", "Prose: Two")
    ]


def test_any_text_stays_text_and_comes_back(rounds):
    from markdown_it import MarkdownIt

    parser = MarkdownIt().enable("strikethrough")
    parts = [*"`*_[]()<>\\#-+=~!&;. a1é", "``", "<b>", "<!--", "&amp;", "1. ", "](x)", "```"]
    for seed in rounds(2000):
        chance = random.Random(seed)
        text = " ".join("".join(chance.choices(parts, k=chance.randint(1, 9))).split()) or "x"
        markdown = rules_file.written([Rule("Decisions", text)])
        assert rules_file.read(markdown) == [Rule("Decisions", text)]
        *_, opening, _, inline, _, _, _ = parser.parse(markdown)
        assert (opening.type, opening.level) == ("list_item_open", 1), text
        assert {one.type for one in inline.children} <= {"text", "code_inline"}, text


@pytest.mark.parametrize(
    "lead",
    [
        "Never:\n",
        "**Never**\n",
        "Never\uff1a\n",
        "Never:\n\n",
        "## Never\n\n",
        "- Keep commits small\n- Never:\n  ",
    ],
)
def test_an_item_of_a_file_keeps_its_lead(lead):
    indent = lead.rpartition("\n")[2]
    texts = [rule.text for rule in rules_file.read(f"{lead}- push\n{indent}- deploy\n")]
    assert texts[bool(indent) :] == ["Never: push", "Never: deploy"]
