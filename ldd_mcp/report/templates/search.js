"use strict";

// Finding and marking words. Case, accents, spacing, and the style of quotes and dashes make no difference.
const fold = (text) =>
  text
    .normalize("NFKD")
    .toLowerCase()
    .replace(/[\u0300-\u036f]/g, "")
    .normalize("NFC")
    .replace(/[\u2018\u2019\u201a\u02bc\u2032]/g, "'")
    .replace(/[\u201c\u201d\u201e]/g, '"')
    .replace(/[\u2010-\u2015\u2212]/g, "-")
    .replaceAll("\u03c2", "\u03c3")
    .replace(/\s+/g, " ");

// Each word is a term, and so is a phrase in double quotes.
function searchTerms(query) {
  const found = fold(query).matchAll(/"([^"]+)"(?!\S)|"([^"]+)$|(\S+)/g);
  return Array.from(found, (match) => (match[1] ?? match[2] ?? match[3]).trim()).filter(Boolean);
}

// The [start, end] offsets in `text` of every match, merged where they touch.
function matchRanges(text, terms) {
  // Folding can change a character's length, so each folded unit remembers where it came from.
  let folded = "";
  const origins = [];
  const characters = Intl.Segmenter
    ? Array.from(new Intl.Segmenter().segment(text), (each) => each.segment)
    : Array.from(text);
  let offset = 0;
  for (const character of characters) {
    const unit = fold(character);
    if (unit !== " " || !folded.endsWith(" ")) folded += unit;
    while (origins.length < folded.length) origins.push([offset, offset + character.length]);
    offset += character.length;
  }
  const ranges = [];
  for (const term of terms) {
    for (let at = folded.indexOf(term); at >= 0; at = folded.indexOf(term, at + term.length)) {
      ranges.push([origins[at][0], origins[at + term.length - 1][1]]);
    }
  }
  const merged = [];
  for (const [start, end] of ranges.sort((a, b) => a[0] - b[0])) {
    const last = merged.at(-1);
    if (last && start <= last[1]) last[1] = Math.max(last[1], end);
    else merged.push([start, end]);
  }
  return merged;
}

function markText(node, terms) {
  const folded = fold(node.data);
  if (!terms.some((term) => folded.includes(term))) return;
  for (const [start, end] of matchRanges(node.data, terms).reverse()) {
    node.splitText(end);
    const match = node.splitText(start);
    const mark = document.createElement("mark");
    match.replaceWith(mark);
    mark.append(match);
  }
}

// Replaces the marks of an earlier search.
function markMatches(entry, terms) {
  entry.querySelector(".excerpt")?.remove();
  for (const mark of entry.querySelectorAll("mark")) mark.replaceWith(mark.textContent);
  entry.normalize();
  if (!terms.length) return;
  const walker = document.createTreeWalker(entry, NodeFilter.SHOW_TEXT);
  const nodes = [];
  while (walker.nextNode()) nodes.push(walker.currentNode);
  for (const node of nodes) markText(node, terms);
  addExcerpt(entry);
}

// A closed entry would not show why it matched, so its heading quotes the first match.
function addExcerpt(entry) {
  const [summary, mark] = [entry.querySelector("summary"), entry.querySelector("mark")];
  if (!summary || !mark || summary.contains(mark)) return;
  const [before, after] = [mark.previousSibling.data, mark.nextSibling?.data ?? ""];
  const excerpt = document.createElement("span");
  excerpt.className = "excerpt";
  excerpt.append(
    before.length > 60 ? `…${before.slice(-60)}` : before,
    mark.cloneNode(true),
    after.length > 80 ? `${after.slice(0, 80)}…` : after,
  );
  summary.append(excerpt);
}
