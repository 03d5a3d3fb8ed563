"""A support agent has two answers to one question, and learns which of them works."""

from ebbtide.recipes import SubconsciousMemory

memory = SubconsciousMemory(agent_id="example-support", max_items=1)
answers = memory.extract_memories("To reset a password, open Settings and choose Security.")
answers += memory.extract_memories("To reset a password, email the help desk.")

for ticket in range(1, 4):
    question = [{"role": "user", "content": "How do I reset my password?"}]
    # `messages` now ends with the recalled answer, ready to send to a model.
    messages, recalled = memory.inject_context(question)
    (answer,) = recalled.records

    # Here the customer would say whether it helped. The help desk closed last year.
    outcome = "contradicted" if "help desk" in answer.content else "acted"
    memory.report_outcomes(recalled, outcome)
    print(f"ticket {ticket}: {answer.content} ({outcome}, confidence {answer.confidence:.2f})")

for answer in answers:
    answer.delete()
