// Refreshes a page's results as its controls move. The server renders and escapes all of it.

const PAUSE_MS = 120;
const byId = (id) => document.getElementById(id);

function addressOf(form) {
  const address = new URL(form.action);
  const current = new URLSearchParams(location.search);
  address.search = "";
  for (const { name, type, value } of form.elements) {
    // HTML cannot carry every name, such as one with a NUL, but the address can.
    if (name && value) address.searchParams.set(name, type === "hidden" ? current.get(name) : value);
  }
  return address;
}

function problem(message) {
  const notice = document.createElement("p");
  notice.className = "notice problem";
  notice.role = "alert";
  notice.textContent = message;
  return notice;
}

async function resultsAt(address) {
  try {
    const reply = await fetch(address);
    const text = await reply.text();
    const results = new DOMParser().parseFromString(text, "text/html").getElementById("results");
    return results ? [...results.childNodes] : [problem(text)];
  } catch {
    return [problem("There is no answer. Is ebbtide ui still running?")];
  }
}

// One request runs at a time, so a drag neither queues work nor shows a stale answer last.
function makeLive(form) {
  const results = byId("results");
  let timer, isStale, isLoading;

  async function refresh() {
    clearTimeout(timer);
    isStale = true;
    if (isLoading) return;
    isLoading = results.ariaBusy = true;
    while (isStale && form.checkValidity()) {
      isStale = false;
      const address = addressOf(form);
      results.replaceChildren(...(await resultsAt(address)));
      history.replaceState(null, "", address);
    }
    isLoading = results.ariaBusy = false;
    byId("announcer").textContent = results.querySelector("[data-announce]")?.textContent ?? "";
  }

  form.addEventListener("submit", (event) => {
    event.preventDefault();
    refresh();
  });
  form.addEventListener("input", ({ target }) => {
    // A search may call a paid embedder, so it waits for Enter, unless it was cleared.
    if (target.type === "search" && target.value && byId("slider")) return;
    clearTimeout(timer);
    if (target.id === "slider") refresh();
    else timer = setTimeout(refresh, PAUSE_MS);
  });
  form.addEventListener("change", ({ target }) => target.reportValidity());
}

function joinSlider(slider, field) {
  const [first, step] = [slider.dataset.first, slider.dataset.step].map(Number);
  const describe = () => (slider.ariaValueText = field.value.replace("T", " ") || "now");
  slider.addEventListener("input", () => {
    const time = new Date(1000 * (first + step * slider.valueAsNumber));
    field.value = slider.value === slider.max ? "" : time.toISOString().slice(0, 19);
    describe();
  });
  field.addEventListener("input", () => {
    slider.value = field.value ? (field.valueAsNumber / 1000 - first) / step : slider.max;
    describe();
  });
  byId("now").addEventListener("click", () => {
    slider.value = slider.max;
    slider.dispatchEvent(new Event("input", { bubbles: true }));
  });
}

document.querySelectorAll("form[data-live]").forEach(makeLive);
if (byId("slider")) joinSlider(byId("slider"), byId("as_of"));

// Whoever changes the coefficient means it to count.
byId("coefficient")?.addEventListener("input", () => (byId("growth").value = "logarithmic"));

for (const button of document.querySelectorAll("[data-opens]")) {
  button.addEventListener("click", () => byId(button.dataset.opens).showModal());
}

byId("correct")?.addEventListener("click", ({ target }) => {
  target.ariaExpanded = !byId("correction").toggleAttribute("hidden");
  byId("text").focus();
});
