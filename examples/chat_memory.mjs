// A chat app's memory, from Node 18 or later. It needs `ebbtide serve`, and a token:
//
//   MEMORY_TOKEN=$(ebbtide token create --prefix chat/) node examples/chat_memory.mjs

const service = process.env.MEMORY_URL ?? "http://127.0.0.1:8750";

async function call(bank, name, args = {}) {
  const response = await fetch(`${service}/v1/banks/${encodeURIComponent(bank)}/${name}`, {
    method: "POST",
    headers: {
      Authorization: `Bearer ${process.env.MEMORY_TOKEN}`,
      "Content-Type": "application/json",
    },
    body: JSON.stringify(args),
  });
  const result = await response.json();
  if (!response.ok) throw new Error(`${result.error.code}: ${result.error.message}`);
  return result;
}

const bank = "chat/alice";

// After each turn, send the conversation. Only what is new is stored.
await call(bank, "ingest", {
  thread: "monday",
  messages: [
    { role: "user", content: "I am allergic to peanuts." },
    { role: "assistant", content: "Noted, I will leave them out." },
  ],
});

// Before the next, fetch what helps with it, and put that in the prompt.
const context = await call(bank, "context", { query: "Can I have the peanut sauce?" });
console.log(context.text);
