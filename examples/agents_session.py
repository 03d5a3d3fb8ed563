"""An agent's second session starts with what the first was told. The model is scripted."""

from agents import Agent, Runner, set_tracing_disabled
from agents.testing import ScriptedModel, assistant_message

from ebbtide import Memory
from ebbtide.integrations.openai_agents import EbbtideSession

set_tracing_disabled(True)
memory = Memory("example-agents")
model = ScriptedModel([[assistant_message("Noted.")], [assistant_message("Skip the satay.")]])


def ask(session_id: str, question: str) -> str:
    instructions = f"You plan meals.\n{memory.context(question)}"
    agent = Agent("planner", instructions=instructions, model=model)
    session = EbbtideSession(session_id, memory)
    return Runner.run_sync(agent, question, session=session).final_output


ask("monday", "I am allergic to peanuts.")
ask("friday", "Which dishes am I allergic to?")
print(model.last_call.system_instructions)
memory.erase()
