// Filtering and paging the lists, and following the links between them.
const FIRST_PAGE = 10;
const PAGE = 50;
// Each is a data attribute of an entry, which holds its values URL-encoded and space-separated.
const FILTERS = ["type", "state", "proof", "mode", "lesson"];
const ENTITIES = { "&amp;": "&", "&lt;": "<", "&gt;": ">", "&#34;": '"', "&quot;": '"', "&#39;": "'", "&nbsp;": " " };

const unescapeHtml = (html) => html.replace(/&[#\w]+;/g, (entity) => ENTITIES[entity] ?? entity);

// An entry's HTML was escaped when the page was written. It is parsed only once it is shown.
class Entry {
  constructor(html, node) {
    this.html = html;
    this.parsed = node;
    const attributes = html.slice(0, html.indexOf(">")).matchAll(/ (?:data-)?(\w+)="([^"]*)"/g);
    this.attributes = Object.fromEntries(Array.from(attributes, ([, name, value]) => [name, value]));
    this.id = unescapeHtml(this.attributes.id);
  }

  has(filter, value) {
    return (this.attributes[filter] ?? "").split(" ").map(decodeURIComponent).includes(value);
  }

  get text() {
    return (this.folded ??= fold(unescapeHtml(`${this.html.replace(/<[^>]*>/g, " ")} ${this.id}`)));
  }

  get node() {
    if (!this.parsed) {
      const holder = document.createElement("template");
      holder.innerHTML = this.html;
      this.parsed = holder.content.firstElementChild;
    }
    return this.parsed;
  }
}

async function unpack(script) {
  const bytes = Uint8Array.from(atob(script.textContent), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return (await new Response(stream).text()).split("\0").map((html) => new Entry(html));
}

// `view` holds the search, the filters and the page length. The controls and entries both follow it.
class List {
  constructor(section) {
    this.section = section;
    this.fields = section.querySelectorAll(".controls [name]");
    this.container = section.querySelector(".entries");
    this.more = section.querySelector(".tail button");
    this.linked = section.querySelector(".linked");
    this.entries = Array.from(this.container.children, (node) => new Entry(node.outerHTML, node));
    this.packs = section.querySelectorAll("script");
    this.packNote = this.packs.length ? " Unpacking the rest…" : "";

    const controls = section.querySelector(".controls");
    controls.hidden = false;
    controls.addEventListener("input", ({ target }) => {
      this.change({ ...this.view, id: "", limit: FIRST_PAGE, [target.name]: target.value });
    });
    this.more.addEventListener("click", () => {
      const firstNew = this.container.children.length;
      this.change({ ...this.view, limit: firstNew + PAGE });
      focusEntry(this.container.children[firstNew]);
    });
  }

  async unpackAll() {
    if (!this.packs.length) return;
    try {
      for (const pack of this.packs) this.entries.push(...(await unpack(pack)));
      this.packNote = "";
    } catch {
      this.packNote = " This browser cannot unpack the rest; a newer one can.";
    }
    this.show(this.view);
  }

  change(view) {
    this.show(view);
    saveViews();
  }

  show(view) {
    this.view = view;
    for (const field of this.fields) {
      const value = view[field.name] ?? "";
      if (field.value !== value) field.value = value;
    }
    const terms = searchTerms(view.query ?? "");
    const found = this.entries.filter(
      (entry) =>
        (!view.id || entry.id === view.id) &&
        FILTERS.every((filter) => !view[filter] || entry.has(filter, view[filter])) &&
        terms.every((term) => entry.text.includes(term)),
    );
    const shown = found.slice(0, view.limit ?? FIRST_PAGE).map((entry) => entry.node);
    for (const node of shown) markMatches(node, terms);
    this.container.replaceChildren(...shown);
    if (view.id && shown.length) shown[0].open = true;
    this.more.hidden = shown.length === found.length;
    const counts = `Showing ${shown.length.toLocaleString("en")} of ${found.length.toLocaleString("en")}.`;
    const nothing = view.id ? "That one is not in this page." : "Nothing matches.";
    this.section.querySelector("[role=status]").textContent = (found.length ? counts : nothing) + this.packNote;
    this.showLinkedFilter();
  }

  // Names the filter that a link set, since it has no control of its own.
  showLinkedFilter() {
    const { id, mode, lesson } = this.view;
    const words = id ? `Only ${id}` : mode ? `Failure mode ${mode}` : lesson ? `Chains that taught ${lesson}` : "";
    this.linked.hidden = !words;
    this.linked.querySelector("span").textContent = words;
    const other = listNamed(this.section.id === "chains" ? "lessons" : "chains");
    const link = this.linked.querySelector("a");
    link.hidden = !(mode && other?.entries.some((entry) => entry.has("mode", mode)));
    if (link.hidden) return;
    link.href = `#${other.section.id}?${new URLSearchParams({ mode })}`;
    link.textContent = `Its ${other.section.id}`;
  }
}

const lists = Array.from(document.querySelectorAll(".listing"), (section) => new List(section));
const listNamed = (name) => lists.find((list) => list.section.id === name);
const focusEntry = (node) => (node.querySelector("summary") ?? node).focus();

// The views are kept with the history entry, with the link that was followed, so that Back
// and Reload bring them back.
function saveViews(focus) {
  try {
    history.replaceState({ ...Object.fromEntries(lists.map((list) => [list.section.id, list.view])), focus }, "");
  } catch {
    // A browser may refuse this when it is called very often. The lists work without it.
  }
}

function restoreViews() {
  for (const list of lists) list.show(history.state?.[list.section.id] ?? list.view ?? {});
  const { holder, index } = history.state?.focus ?? {};
  document.getElementById(holder)?.querySelectorAll("a")[index]?.focus({ preventScroll: true });
}

// Enough to find a link again once its list has been redrawn.
function placeOf(link) {
  const holder = link.closest("[id]");
  return { holder: holder.id, index: Array.from(holder.querySelectorAll("a")).indexOf(link) };
}

// The list and view for #LIST?FILTER=VALUE or #ID. Any other address is left to the browser.
function destination(hash) {
  const [name, query] = hash.slice(1).split("?");
  if (query !== undefined) return [listNamed(name), Object.fromEntries(new URLSearchParams(query))];
  const id = new URLSearchParams(`id=${name}`).get("id");
  const holder = lists.find((list) => list.entries.some((entry) => entry.id === id));
  return [holder ?? listNamed({ l_: "lessons", c_: "chains" }[id.slice(0, 2)]), { id }];
}

function follow(hash) {
  const [list, view] = destination(hash);
  if (!list) return saveViews();
  list.change(view);
  list.section.scrollIntoView();
  const first = list.container.firstElementChild;
  if (!first) return;
  focusEntry(first);
}

restoreViews();
const unpacked = Promise.all(lists.map((list) => list.unpackAll()));
if (!history.state) unpacked.then(() => follow(location.hash));

addEventListener("popstate", () => (history.state ? restoreViews() : follow(location.hash)));
addEventListener("pageshow", restoreViews);
document.querySelector("main").addEventListener("click", async (event) => {
  const link = event.target.closest("a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  await unpacked;
  saveViews(placeOf(link));
  history.pushState(null, "", link.hash);
  follow(link.hash);
});
