"use strict";

const FIRST_PAGE = 10;
const PAGE = 50;
const ENTITIES = { "&amp;": "&", "&lt;": "<", "&gt;": ">", "&#34;": '"', "&quot;": '"', "&#39;": "'", "&nbsp;": " " };

const unescaped = (html) => html.replace(/&[#\w]+;/g, (entity) => ENTITIES[entity] ?? entity);
// An underscore reads as a space, so that "off by one" finds off_by_one.
const folded = (text) => text.normalize("NFKC").toLowerCase().replaceAll("_", " ");

// Every entry is markup that was escaped when the page was written, packed or not.
class Entry {
  constructor(html, node) {
    this.html = html;
    this.built = node;
    this.type = node?.dataset.type ?? unescaped(/^[^>]* data-type="([^"]*)"/.exec(html)?.[1] ?? "");
    this.state = node?.dataset.state ?? /^[^>]* data-state="([^"]*)"/.exec(html)[1];
  }

  get text() {
    return (this.words ??= folded(unescaped(this.html.replace(/<[^>]*>/g, " "))));
  }

  get node() {
    if (!this.built) {
      const holder = document.createElement("template");
      holder.innerHTML = this.html;
      this.built = holder.content.firstElementChild;
    }
    return this.built;
  }
}

async function unpacked(pack) {
  const bytes = Uint8Array.from(atob(pack.textContent), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return (await new Response(stream).text()).split("\0").map((html) => new Entry(html));
}

async function enliven(section) {
  const [controls, list, status, more] = [".controls", ".entries", "[role=status]", ".tail button"].map(
    (selector) => section.querySelector(selector),
  );
  const chosen = (selector) => controls.querySelector(selector)?.value ?? "";
  const entries = Array.from(list.children, (node) => new Entry(node.outerHTML, node));
  const packs = section.querySelectorAll("script");
  let limit = FIRST_PAGE;
  let pending = packs.length ? " Unpacking the rest…" : "";

  function show() {
    const words = folded(chosen("input")).split(/\s+/).filter(Boolean);
    const [type, state] = [chosen("[name=type]"), chosen("[name=state]")];
    const found = entries.filter(
      (entry) =>
        (!type || entry.type === type) &&
        (!state || entry.state === state) &&
        words.every((word) => entry.text.includes(word)),
    );
    const shown = found.slice(0, limit);
    list.replaceChildren(...shown.map((entry) => entry.node));
    more.hidden = shown.length === found.length;
    const counts = `Showing ${shown.length.toLocaleString("en")} of ${found.length.toLocaleString("en")}.`;
    status.textContent = (found.length ? counts : "Nothing matches.") + pending;
  }

  controls.hidden = false;
  controls.addEventListener("input", () => {
    limit = FIRST_PAGE;
    show();
  });
  more.addEventListener("click", () => {
    limit += PAGE;
    show();
  });
  show();
  if (!packs.length) return;
  try {
    for (const pack of packs) entries.push(...(await unpacked(pack)));
    pending = "";
  } catch {
    pending = " This browser cannot unpack the rest; a newer one can.";
  }
  show();
}

for (const section of document.querySelectorAll(".listing:has(.controls)")) enliven(section);
