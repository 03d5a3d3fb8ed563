"""A graph remembers what a user told it in one run, and finds it in the next."""

from typing import TypedDict

from langgraph.graph import START, StateGraph
from langgraph.store.base import BaseStore

from ebbtide import Memory
from ebbtide.integrations.langgraph import EbbtideStore


class State(TypedDict, total=False):
    user: str
    message: str
    reply: str


def chat(state: State, *, store: BaseStore) -> State:
    notes, message = ("notes", state["user"]), state["message"]
    if not message.endswith("?"):
        store.put(notes, message, {"text": message})
        return {"reply": "Noted."}
    found = [item for item in store.search(notes, query=message, limit=1) if item.score]
    return {"reply": found[0].value["text"] if found else "You have not told me."}


memory = Memory("example-langgraph")
builder = StateGraph(State).add_node(chat).add_edge(START, "chat")
graph = builder.compile(store=EbbtideStore(memory))

graph.invoke({"user": "ada", "message": "I am allergic to peanuts."})
graph.invoke({"user": "ada", "message": "My train leaves at nine."})
for user in ("ada", "bob"):
    print(user, graph.invoke({"user": user, "message": "What am I allergic to?"})["reply"])
memory.erase()
