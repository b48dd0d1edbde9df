// Live updates, keys and copy buttons. Every page also works without this script.
"use strict";

const REFRESH_MS = 2000;
const all = (selector, root = document) => [...root.querySelectorAll(selector)];

// Each live region as the server last sent it, before copy buttons were added.
const sent = new Map(all("[data-live]").map((region) => [region.id, region.innerHTML]));

function addCopyButtons(root) {
  for (const block of all("pre", root)) {
    const holder = Object.assign(document.createElement("div"), { className: "copyable" });
    const button = Object.assign(document.createElement("button"), { type: "button" });
    button.textContent = "Copy";
    button.addEventListener("click", async () => {
      await navigator.clipboard.writeText(block.textContent + "\n");
      button.textContent = "Copied";
    });
    block.replaceWith(holder);
    holder.append(block, button);
  }
}

function update(region, fresh) {
  const selection = getSelection();
  const selecting = !selection.isCollapsed && selection.containsNode(region, true);
  if (selecting || sent.get(region.id) === fresh.innerHTML) return;
  const stops = () => all("a, button", region);
  const focused = document.activeElement;
  const place = stops().indexOf(focused);
  sent.set(region.id, fresh.innerHTML);
  region.replaceChildren(...fresh.childNodes);
  addCopyButtons(region);
  if (place >= 0) {
    // Stay on the same incident, wherever it has moved.
    const same = focused.href && stops().find((stop) => stop.href === focused.href);
    (same || stops()[place])?.focus({ preventScroll: true });
  }
}

async function refresh() {
  if (!document.hidden) {
    const text = await fetch(location.href)
      .then((answer) => (answer.ok ? answer.text() : null))
      .catch(() => null);
    document.getElementById("offline").hidden = text !== null;
    const page = new DOMParser().parseFromString(text ?? "", "text/html");
    for (const region of all("[data-live]")) {
      const fresh = page.getElementById(region.id);
      if (fresh) update(region, fresh);
    }
  }
  setTimeout(refresh, REFRESH_MS);
}

function moveBy(step) {
  const rows = all("[data-row]");
  const here = rows.findIndex((link) => link.closest("tr").contains(document.activeElement));
  rows[Math.min(Math.max(here + step, 0), rows.length - 1)]?.focus();
}

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") return document.activeElement.blur();
  // AltGr reports itself as Control and Alt, and some keyboards need it for [ and ].
  const chord = event.metaKey || event.ctrlKey !== event.altKey;
  if (chord || event.target.matches("input, select, textarea")) return;
  const target = all("[data-key]").find((element) => element.dataset.key === event.key);
  if (event.key === "j" || event.key === "k") moveBy(event.key === "j" ? 1 : -1);
  else if (!target || event.repeat) return;
  else if (target.matches("input, textarea")) target.focus();
  else target.click();
  event.preventDefault();
});

addCopyButtons(document);
if (document.querySelector("main [data-live]:not(#trouble)")) setTimeout(refresh, REFRESH_MS);
