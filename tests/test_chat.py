"""A turn of the assistant, and the commands that use it outside a run."""

import json
import re

import pytest
from recdrift.agents.interecagent.demonstrations import read_pool
from recdrift.agents.interecagent.generator import Generator
from recdrift.cli.main import app
from recdrift.environments.errors import InputError, RunStopped
from recdrift.scenarios import load
from recdrift.scenarios.chat import open_chat
from test_interecagent import plan, planner, quoted, step
from typer.testing import CliRunner

COMEDIES = "SELECT id FROM items WHERE categories LIKE '%Comedy%'"


def settings(server, **changes):
    return {"mind": server.mind(), "data.users": 40, "data.items": 120} | changes


def options(changes):
    return [f"--set={key}={json.dumps(value)}" for key, value in changes.items()]


def purposes(server):
    return [call.purpose.removeprefix("interec_") for call in server.calls]


@pytest.fixture
def ask(serve):
    """The turns that these messages get, with the mock and the chat."""

    def ask(answer, *messages, **changes):
        server = serve(answer)
        with open_chat(load("interecagent", settings(server, **changes))) as chat:
            return [chat.ask(message) for message in messages], server, chat

    return ask


@pytest.mark.parametrize(("replans", "calls"), [(0, ["plan", "respond"]), (3, ["plan", "respond", "critic"])])
def test_a_turn_takes_two_calls_or_three_with_the_critic(ask, replans, calls):
    (turn,), server, chat = ask(planner, "I want <Comedy>.", **{"protocol.assistant.replans": replans})
    assert purposes(server) == calls and turn.calls == len(calls)
    assert [chat.catalogue.dataset.categories[item] for item in turn.answer.items] == [["Comedy"]] * 5


def test_a_direct_reply_takes_one_call_fewer(ask):
    (turn,), server, _ = ask(lambda call: plan(reply="Hi!") if "plan" in call.purpose else planner(call), "Hello")
    assert purposes(server) == ["plan", "critic"] and turn.answer.reply == "Hi!" and not turn.answer.items


def test_bad_plans_are_caught_and_repaired(ask):
    def answer(call):
        if call.purpose == "interec_critic" and "It showed: nothing" in call.prompt:
            return {"verdict": "no", "advice": "Yes, it ran, but the popularity condition is too strict."}
        if call.purpose != "interec_plan":
            return planner(call)
        advice = "".join(quoted("Advice:", call.prompt))
        query = f"{COMEDIES} AND popularity > 999" if "no such column: genre" in advice else f"{COMEDIES} AND genre"
        return plan(step("hard_filter", COMEDIES if "too strict" in advice else query))

    (turn,), server, chat = ask(answer, "A comedy, please.")
    assert purposes(server) == ["plan", *["plan", "respond", "critic"] * 2]
    assert [len(attempt.items) for attempt in turn.attempts] == [0, 0, 5]
    assert all("A comedy, please." in call.prompt for call in server.calls)
    assert [exchange.reply for exchange in chat.assistant.dialogue.recent] == [turn.answer.reply]


def test_replanning_is_bounded_and_keeps_the_dialogue(ask):
    def never_content(call):
        return {"verdict": "no", "advice": ""} if "critic" in call.purpose else planner(call)

    turns, server, _ = ask(never_content, "First <Drama>", "Then <Comedy>")
    assert [(len(turn.attempts), turn.calls) for turn in turns] == [(4, 11)] * 2
    assert all('User: "First <Drama>"' in call.prompt for call in server.calls[11:])


def test_the_profile_reaches_the_planner_and_the_tools(ask):
    (first,), _, chat = ask(planner, "<Comedy>")
    liked, hated = (chat.catalogue.titles[item] for item in first.answer.items[:2])

    def answer(call):
        if "plan" not in call.purpose:
            return planner(call)
        said = quoted("New message:", call.prompt)[0]
        told = {"like": [liked], "dislike": [hated], "reply": "Noted."} if said == "My taste" else {"reply": "Indeed."}
        return plan(step("hard_filter", COMEDIES), step("rank"), step("map", "20")) if said == "Now" else plan(**told)

    turns, server, _ = ask(answer, "My taste", "Nice day", "Now", **{"protocol.assistant.window": 1})
    prompt = [call.prompt for call in server.calls if "plan" in call.purpose][-1]
    assert f'The user likes: "{liked}"' in prompt and "My taste" not in prompt
    shown = [chat.catalogue.titles[item] for item in turns[-1].answer.items]
    assert shown[-1] == liked and hated not in shown


def test_the_closest_demonstrations_are_shown(ask):
    _, server, _ = ask(planner, "Got anything similar to Alien?")
    examples = quoted("User:", server.calls[0].prompt)
    assert len(examples) == 3 and "Do you have anything like TITLE_A?" in examples


def test_the_budget_holds(ask, serve):
    mind = serve(planner).mind(price={"input": 1000, "output": 1000}, budget_usd=0.01)
    with pytest.raises(RunStopped, match="budget"):
        ask(planner, "Hello", mind=mind)


def test_chat_in_the_terminal(serve):
    def answer(call):
        if "plan" in call.purpose and "Gibberish" in quoted("New message:", call.prompt)[0]:
            return "?"
        unknown = plan(step("hard_filter", COMEDIES), step("rank", "", "Alien\x1b[2J"), like=["Comedy"])
        return unknown if "plan" in call.purpose else planner(call)

    server = serve(answer)
    arguments = ["chat", "quickstart", *options(settings(server))]
    script = f"/plan\nGibberish\n{'x' * 5000}\nA comedy like Alien\n/plan\n/profile\n/quit\nUnread\n"
    done = CliRunner().invoke(app, arguments, input=script)
    assert done.exit_code == 0, done.exception
    for text in ("no plan yet", "invalid twice", "at most 4,000", "Not in the catalogue: Alien?[2J", "likes Comedy"):
        assert text in done.stdout
    assert len(re.findall(r"^  \d\. .* \[Comedy\]$", done.stdout, re.MULTILINE)) == 5
    assert done.stdout.count(f"hard_filter({COMEDIES})") == 1 and len(server.calls) == 5
    assert CliRunner().invoke(app, arguments, input=script).stdout == done.stdout and len(server.calls) == 5


def test_chat_needs_a_model():
    with pytest.raises(InputError, match="--model"), open_chat(load("quickstart")):
        pass


def test_chat_over_a_catalogue_with_no_log(ask):
    def answer(call):
        seed = step("look_up", "SELECT title FROM items ORDER BY title LIMIT 1")
        return plan(seed, step("soft_filter", "", "$step1")) if "plan" in call.purpose else planner(call)

    (turn,), _, chat = ask(answer, "Like the first", data={"source": "demo-agents"})
    assert not chat.catalogue.popularity.any() and len(turn.answer.items) == 5


def writer(call):
    """Writes one request for each order, and plans each as a look-up."""
    if call.purpose == "interec_plan":
        broken = "broken" in quoted("New message:", call.prompt)[0]
        return plan(step("look_up", "SELECT director FROM items" if broken else "SELECT title FROM items"))
    if "vary in wording" in call.prompt:
        return {"requests": ["Name all you have", "Name all you have!", "Do you have anything like TITLE_B?", "broken"]}
    return {"requests": [" ".join(call.luck.choices("abcdefghijklmnopqrstuvwxyz", k=9))]}


def test_the_generator_keeps_only_new_valid_pairs_of_the_asked_shape(serve):
    with open_chat(load("interecagent", settings(serve(writer)))) as chat:
        generator = Generator(chat.briefing, chat.mind)
        assert [pair.request for pair in generator.generate("input-first", 4)] == ["Name all you have"]
        assert [pair.plan.tools for pair in generator.generate("output-first", 17)] == [("look_up",)]
    assert +generator.dropped == {"too like another": 2, "with invalid SQL": 1, "planned in another shape": 16}


def test_a_generated_pool_can_be_used(serve, ask, tmp_path):
    arguments = ["demonstrations", "interecagent", "pool.jsonl", "--output-first=0", *options(settings(serve(writer)))]
    assert "1 new demonstrations" in CliRunner().invoke(app, arguments).stdout
    assert read_pool(tmp_path / "pool.jsonl")[0] == read_pool()[0]
    _, server, _ = ask(planner, "Name all that you have", **{"protocol.assistant.pool": "pool.jsonl"})
    assert quoted("User:", server.calls[0].prompt)[0] == "Name all you have"
    assert "it exists" in str(CliRunner().invoke(app, arguments).exception)
